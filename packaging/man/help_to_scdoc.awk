# Turns a command's --help into the source of its man page. `name` is the page's, such as stint-log-verify.

function escaped(text) {
    gsub(/[\\*_]/, "\\\\&", text)
    return text ~ /^[-.#|\[:`]/ ? "\\" text : text
}

function section(title) {
    if (title != current)
        printf "\n# %s\n\n", title
    current = title
}

# The first sentence, up to any colon.
function summary(text) {
    sub(/[.:]( .*)?$/, "", text)
    return tolower(substr(text, 1, 1)) substr(text, 2)
}

# A line that names a thing and then, after two blanks or more, says what it is.
function item(line, gap) {
    sub(/^ +/, "", line)
    gap = index(line, "  ")
    printf "*%s*\n", escaped(gap ? substr(line, 1, gap - 1) : line)
    line = gap ? substr(line, gap) : ""
    sub(/^ +/, "", line)
    printf "%s\n", line == "" ? "" : "\t" escaped(line) "\n"
}

{ lines[NR] = $0 }

END {
    printf "%s(1)\n", name
    section("NAME")
    printf "%s - %s\n", name, escaped(summary(lines[3] " " lines[4]))
    section("SYNOPSIS")
    printf "*stint* %s\n", escaped(substr(lines[1], length("Usage: stint ") + 1))
    section("DESCRIPTION")
    for (i = 3; i <= NR; i++) {
        line = lines[i]
        if (line ~ /^  --/) {
            section("OPTIONS")
            item(line)
        } else if (sub(/^Examples?:/, "", line) || current == "EXAMPLES") {
            section("EXAMPLES")
            if (sub(/^ +/, "", line))
                printf "%s\n\n", escaped(line)
        } else if (line ~ /^  /) {
            item(line)
        } else {
            print escaped(line)
        }
    }
}
