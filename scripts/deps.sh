# shellcheck shell=bash
# System packages, from the lists in scripts/packages/, and test tools, from scripts/tools/.
#
# A list has one package a line. "a | b" takes the first that the distribution offers.

# Debian starts a server as soon as it is installed. The tests start their own, so these need not run.
SERVICES=(nginx postgresql rsyslog)
UNIT_DIR=/lib/systemd/system

is_installed() {
    local name
    for name in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$name" 2>/dev/null) != installed* ]] || return 0
    done
    return 1
}

first_offered() {
    local name
    for name in "$@"; do
        if [[ $(apt-cache show "$name" 2>/dev/null) == *Filename:* ]]; then
            echo "$name"
            return
        fi
    done
    # apt will say what is wrong with it.
    echo "$1"
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300 "$@"
}

# retire_service NAME: now, and at later boots.
retire_service() {
    say "turning off the system service $1, which came with its package"
    # In this order, or a socket could start it again.
    if have systemctl; then
        as_root systemctl --quiet disable "$1.service" || return
    fi
    if [[ -d /run/systemd/system || -x /etc/init.d/$1 ]]; then
        as_root service "$1" stop
    fi
}

# apt_install PACKAGE...: a service that the machine had before is left as it is.
apt_install() {
    local service absent=() status=0
    for service in "${SERVICES[@]}"; do
        [[ -e $UNIT_DIR/$service.service ]] || absent+=("$service")
    done
    apt_get install -y --no-install-recommends "$@" || status=$?
    for service in "${absent[@]}"; do
        [[ ! -e $UNIT_DIR/$service.service ]] || retire_service "$service" || say "could not turn $service off"
    done
    return "$status"
}

# install_packages LIST...
install_packages() {
    local choices line missing=() names=()
    if ! have dpkg-query; then
        say "this is not Debian or Ubuntu: going on as if the packages in $* were installed"
        return
    fi
    while read -ra choices; do
        ((${#choices[@]} == 0)) || is_installed "${choices[@]}" || missing+=("${choices[*]}")
    done < <(sed -e 's/#.*//' -e 's/|/ /g' "$@")
    ((${#missing[@]})) || return 0

    apt_get update || say "could not refresh every package index; trying with those at hand"
    for line in "${missing[@]}"; do
        read -ra choices <<<"$line"
        names+=("$(first_offered "${choices[@]}")")
    done
    say "installing ${names[*]}"
    apt_install "${names[@]}"
}

install_all_packages() {
    # The distribution's npm conflicts with the Node.js packages that many developers have.
    install_packages scripts/packages/*.txt <(have npm || printf '%s\n' nodejs npm)
}

# install_tools SCRIPT...
install_tools() {
    local script
    for script in "$@"; do
        locked "$STINT_TEST_TOOLS" bash "$script" || die "$script failed"
    done
}
