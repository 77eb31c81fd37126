#compdef stint
# Completion of stint for zsh. `stint complete` knows the words.

local -a lines typed=("${(@)words[2,CURRENT]}")
if [[ $typed[-1] == --*=* ]] && compset -P 1 '*='; then
    typed[-1]=("${typed[-1]%%=*}" "${typed[-1]#*=}")
fi
lines=(${(f)"$(stint complete "${typed[@]}" 2>/dev/null)"})
case $lines[1] in
:files)
    _files
    ;;
:command*)
    local count=${lines[1]#* }
    shift $((CURRENT - count)) words
    CURRENT=$count
    _normal
    ;;
*)
    lines=(${lines/$'\t'/:})
    _describe stint lines
    ;;
esac
