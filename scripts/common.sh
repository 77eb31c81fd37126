# shellcheck shell=bash
# What ./dev and the tool installers share. Sourced from the top of the checkout.

# The distribution's interpreter: another one on PATH would not see the distribution's modules.
export PYTHON=/usr/bin/python3
export SYSTEM_PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

if ((EUID == 0)); then
    export STINT_TEST_TOOLS=${STINT_TEST_TOOLS:-/var/cache/stint-dev}
else
    export STINT_TEST_TOOLS=${STINT_TEST_TOOLS:-$HOME/.cache/stint-dev}
fi

# Compilers and clang-tidy take far fewer page faults with huge pages. No test inherits this.
export GLIBC_TUNABLES=${GLIBC_TUNABLES:-glibc.malloc.hugetlb=1}

# Tests may run under another account than the one that built them.
umask 022

say() {
    printf 'dev: %s\n' "$*" >&2
}

die() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

in_ci() {
    [[ ${CI-} == true ]]
}

can_be_root() {
    ((EUID == 0)) && return
    have sudo || return
    sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }
}

as_root() {
    if ((EUID == 0)); then
        PATH=$PATH:$SYSTEM_PATH "$@"
    elif have sudo; then
        sudo -- "$@"
    else
        die "sudo is not installed, and this needs root: $*"
    fi
}

# locked DIR COMMAND...: runs the program COMMAND while no other ./dev works in DIR.
locked() {
    mkdir -p "$1"
    flock --close "$@"
}
