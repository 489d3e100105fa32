#compdef unspool
# The command knows what may come next; tool/cli/complete.h describes its answer.

local -a answer offers
answer=("${(@f)$(${~words[1]} --complete "${(@)words[2,CURRENT]}" 2>/dev/null)}")
offers=("${(@)${(@)answer[2,-1]}/$'\t'/:}")

[[ $answer[1] == command* ]] || compset -P 1 '--*='
case $answer[1] in
words) _describe 'unspool' offers ;;
files) _files ;;
folders) _files -/ ;;
pids) _pids ;;
command*)
    local skipped=$((${answer[1]#command } + 1))
    shift $skipped words
    ((CURRENT -= skipped))
    _normal
    ;;
esac
