# shellcheck shell=bash
# Completion of stint for bash. `stint complete` knows the words.

_stint() {
    local current=${COMP_WORDS[COMP_CWORD]} lines
    mapfile -t lines < <(stint complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
    # bash makes a word of the = in --option=value.
    [[ $current != = ]] || current=
    case ${lines[0]-} in
    :files)
        compopt -o default
        ;;
    :command*)
        if declare -F _command_offset >/dev/null; then
            _command_offset $((COMP_CWORD + 1 - ${lines[0]#* }))
        elif [[ ${lines[0]} == ':command 1' ]]; then
            mapfile -t COMPREPLY < <(compgen -c -- "$current")
        else
            compopt -o default
        fi
        ;;
    *)
        mapfile -t COMPREPLY < <(compgen -W "${lines[*]%%$'\t'*}" -- "$current")
        ;;
    esac
}

complete -F _stint stint
