# shellcheck shell=bash
# The command knows what may come next; tool/cli/complete.h describes its answer.

_unspool() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword kind skipped offers
    _init_completion -n =: || return
    {
        read -r kind skipped
        mapfile -t offers
    } < <("${words[0]/#\~/$HOME}" --complete "${words[@]:1:cword}" 2>/dev/null)

    [[ $cur != --*=* ]] || cur=${cur#*=}
    case $kind in
    words) mapfile -t COMPREPLY < <(compgen -W "${offers[*]%%$'\t'*}" -- "$cur") ;;
    files) _filedir ;;
    folders) _filedir -d ;;
    pids) _pids ;;
    command)
        COMP_WORDS=("${words[@]}") COMP_CWORD=$cword
        _command_offset $((skipped + 1))
        ;;
    esac
}

complete -F _unspool unspool
