#!/usr/bin/env bash
# usage: make_pages.sh SCDOC STINT DATADIR PAGE...
# A command's page is made from its --help. NAME.scd, where there is one, is added to that.
set -euo pipefail
here=$(dirname "$0") scdoc=$1 stint=$2 share=$3
shift 3

source_of() {
    local words
    if [[ $1 == stint* ]]; then
        IFS=- read -ra words <<<"$1"
        "$stint" "${words[@]:1}" --help | awk -v name="$1" -f "$here/help_to_scdoc.awk"
    fi
    if [[ -f $here/$1.scd ]]; then
        cat "$here/$1.scd"
    fi
    printf "\n# SEE ALSO\n\n"
    if [[ $1 == stint ]]; then
        printf 'Each command has a page, such as *stint-run*(1) or *stint-init-github*(1). '
    else
        printf '*stint*(1). '
    fi
    printf 'The manual is in %s/doc/stint.\n' "${share//_/\\_}"
}

for page in "$@"; do
    name=$(basename "$page" .1)
    source_of "$name" | "$scdoc" >"$page"
done
