# shellcheck shell=bash
# Ubuntu 24.04 and later give a useful user namespace only to programs whose AppArmor profile allows it.
# Where that restriction is off, nothing here does anything.

APPARMOR_SWITCH=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
APPARMOR_DIR=/etc/apparmor.d
APPARMOR_CONSENT=${STINT_LOAD_APPARMOR-}
APPARMOR_LOADED=()

userns_is_restricted() {
    [[ $(cat "$APPARMOR_SWITCH" 2>/dev/null) == 1 ]]
}

# apparmor_name PROGRAM: one name for each path, so that no profile replaces another.
apparmor_name() {
    local path=${1#/}
    if [[ $1 == /usr/local/bin/stint ]]; then
        echo stint
    else
        echo "stint-${path//\//.}"
    fi
}

# apparmor_profile PROGRAM
apparmor_profile() {
    sed -e "s|@NAME@|$(apparmor_name "$1")|g" -e "s|@PROGRAM@|$1|g" packaging/apparmor/stint.in
}

# apparmor_get_consent PROGRAM...: returns only if profiles are not needed, or may be loaded.
apparmor_get_consent() {
    local program answer
    userns_is_restricted || return 0
    for program in "$@"; do
        # AppArmor would read other characters as a pattern that covers more programs.
        [[ $program =~ ^[A-Za-z0-9/._-]+$ ]] ||
            die "cannot write an AppArmor profile for $program: use only letters, digits and . _ - in the path"
    done
    [[ $APPARMOR_CONSENT != yes ]] || return 0

    say "This system restricts user namespaces, which the sandbox is built from."
    say "An AppArmor profile (packaging/apparmor/stint.in) can lift that for these programs alone:"
    printf '       %s\n' "$@" >&2
    say "./dev install keeps its profile in $APPARMOR_DIR. Other commands unload theirs when they end."
    if [[ -z $APPARMOR_CONSENT && -t 0 ]] && read -rp 'dev: Load it, as root? [y/N] ' answer &&
        [[ ${answer,,} =~ ^(y|yes)$ ]]; then
        APPARMOR_CONSENT=yes
        return
    fi
    die "no profile was loaded. To allow it, run this again with STINT_LOAD_APPARMOR=yes."
}

# apparmor_load_temporary PROGRAM...
apparmor_load_temporary() {
    local program
    userns_is_restricted || return 0
    for program in "$@"; do
        apparmor_profile "$program" | as_root apparmor_parser --replace --skip-cache ||
            die "could not load the AppArmor profile for $program"
        APPARMOR_LOADED+=("$program")
    done
}

apparmor_unload_temporary() {
    local program status=0
    for program in "${APPARMOR_LOADED[@]}"; do
        apparmor_profile "$program" | as_root apparmor_parser --remove --skip-cache || status=1
    done
    APPARMOR_LOADED=()
    return "$status"
}

# apparmor_install PROGRAM: also for later boots.
apparmor_install() {
    local file
    userns_is_restricted || return 0
    file=$APPARMOR_DIR/$(apparmor_name "$1")
    apparmor_profile "$1" | as_root tee "$file" >/dev/null
    as_root apparmor_parser --replace "$file"
    say "loaded the AppArmor profile $file"
}
