# The command knows what may come next; tool/cli/complete.h describes its answer.

function __unspool_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    set -l answer ($program --complete $words[2..] "$current" 2>/dev/null)

    set -l option (string match -r -- '^--[^=]*=' "$current")
    set -l value (string replace -r -- '^--[^=]*=' '' "$current")
    switch "$answer[1]"
        case words
            string join \n -- "$option"$answer[2..]
        case files
            string join \n -- "$option"(__fish_complete_path "$value")
        case folders
            string join \n -- "$option"(__fish_complete_directories "$value")
        case pids
            string join \n -- "$option"(__fish_complete_pids)
        case 'command *'
            set -l first (math (string replace 'command ' '' $answer[1]) + 2)
            complete -C (string join ' ' -- (string escape -- $words[$first..]) "$current")
    end
end

complete -c unspool -f -a '(__unspool_complete)'
