# Completion of stint for fish. `stint complete` knows the words.

function __stint_complete
    set -l current (commandline -ct)
    set -l typed (commandline -opc)[2..] "$current"
    set -l option ''
    if string match -q -- '--*=*' "$current"
        set -l parts (string split -m 1 = -- $current)
        set typed[-1] $parts[1]
        set -a typed "$parts[2]"
        set option $parts[1]=
    end
    set -l lines (stint complete $typed 2>/dev/null)
    switch "$lines[1]"
        case :files
            set lines (__fish_complete_path "$typed[-1]")
        case ':command *'
            set -l answer (string split ' ' -- $lines[1])
            set -l first (math (count $typed) + 1 - $answer[2])
            set -l before (string escape -- $typed[$first..-1])
            set before[-1] "$current"
            complete -C "$before"
            return
    end
    string join \n -- $option$lines
end

complete -c stint -f -a '(__stint_complete)'
