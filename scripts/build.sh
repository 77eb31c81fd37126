# shellcheck shell=bash
# The three builds: build/ and build-asan/ for tests, build-release/ for installing.

# -Og halves the time to compile, and -g1 is enough for a report's line numbers. Linked statically, UBSan sheds
# the tables and the libstdc++ that every process would otherwise load and search for leaks.
SANITIZER_OPTIONS=(
    '-Db_sanitize=address,undefined' -Doptimization=g -Ddebug=false -Dc_args=-g1 -Dc_link_args=-static-libubsan
)

# configure DIR OPTION...: ninja notices changes to the meson files, but not to these options.
configure() {
    local dir=$1 stamp=$1/dev-options
    shift
    if [[ ! -f $dir/build.ninja ]]; then
        locked "$dir" meson setup "$dir" "$@"
    elif [[ ! -f $stamp || $(<"$stamp") != "$*" ]]; then
        locked "$dir" meson configure "$dir" "$@"
    fi
    echo "$*" >"$stamp"
}

# build DIR
build() {
    local options=(-Dwerror=true -Dtests=true)
    [[ $1 != build-asan ]] || options+=("${SANITIZER_OPTIONS[@]}")
    configure "$1" "${options[@]}"
    locked "$1" ninja -C "$1"
}

# unit_tests DIR
unit_tests() {
    locked "$1" meson test -C "$1" --print-errorlogs
}

# can_create PATH: whether the caller may write PATH, or the nearest folder above it that exists.
can_create() {
    local path=$1
    while [[ ! -e $path ]]; do
        path=$(dirname "$path")
    done
    [[ -w $path ]]
}

# build_release OPTION...
build_release() {
    # The compiler's flags are those of build/, so what is installed is what is tested and measured.
    configure build-release -Dstrip=true "$@"
    locked build-release ninja -C build-release
}

# install_release PREFIX: with DESTDIR set, the system itself is left alone.
install_release() {
    local prefix=$1 dir=build-release install
    build_release -Dprefix="$prefix" -Dauto_features=auto
    install=(meson install -C "$dir" --no-rebuild --quiet)
    if [[ -n ${DESTDIR-} ]]; then
        "${install[@]}"
        say "installed $DESTDIR$prefix/bin/stint"
        return
    fi

    apparmor_get_consent "$prefix/bin/stint"
    if can_create "$prefix/bin" && can_create "$prefix/libexec/stint" && can_create "$prefix/share"; then
        "${install[@]}"
    else
        as_root "${install[@]}"
        # It now belongs to root, which would stop a later installation without sudo.
        rm -f "$dir/meson-logs/install-log.txt"
    fi
    apparmor_install "$prefix/bin/stint"
    say "installed $prefix/bin/stint"
    [[ :$PATH: == *":$prefix/bin:"* ]] || say "add $prefix/bin to your PATH"
}
