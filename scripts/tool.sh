# shellcheck shell=bash
# For the installers in scripts/tools/, which ./dev runs one at a time from the top of the checkout.
#
# Each function fills $STINT_TEST_TOOLS/NAME, and does nothing if it has done so with the same arguments.
set -euo pipefail
. scripts/common.sh

# once NAME INSTALLER ARGS...: calls INSTALLER DIR ARGS... with a DIR that does not exist yet.
once() {
    local dir=$STINT_TEST_TOOLS/${1:?} installer=$2
    shift 2
    [[ $(cat "$dir/.installed" 2>/dev/null) != "$*" ]] || return 0
    say "installing $* in $dir"
    rm -rf "$dir"
    "$installer" "$dir" "$@"
    chmod -R a+rX "$dir"
    # Last, so that an interrupted installation is done again.
    echo "$*" >"$dir/.installed"
}

run_npm() {
    have npm || die "npm is missing: run ./dev deps"
    npm --loglevel=error --no-update-notifier "$@"
}

run_npm_install() {
    mkdir "$1"
    run_npm install --no-audit --no-fund --ignore-scripts --prefix "$@"
}

run_npm_pack() {
    local dir=$1 package=$2
    shift 2
    mkdir "$dir"
    (cd "$dir" && run_npm pack --ignore-scripts "$package" >/dev/null)
    tar -xzf "$dir"/*.tgz -C "$dir" --no-same-owner --strip-components=1 "${@/#/package/}"
    rm "$dir"/*.tgz
}

run_micromamba() {
    have micromamba || {
        say "LEFT OUT: ${*:2}, since micromamba is not installed. Tests that need it will not run."
        exit 0
    }
    # Copies, because links would lead into a package cache that other accounts cannot read.
    micromamba create --yes --quiet --always-copy --override-channels --channel conda-forge --prefix "$@"
    # A copy is newer than its bytecode, which a test could not renew, so every start would compile it again.
    [[ ! -x $1/bin/python ]] || "$1/bin/python" -W ignore -m compileall -qq "$1/lib" || true
}

# npm_package NAME PACKAGE@VERSION...: programs land in NAME/node_modules/.bin. Install scripts do not run.
npm_package() {
    once "$1" run_npm_install "${@:2}"
}

# npm_files NAME PACKAGE@VERSION FILE...: only these files of a package.
npm_files() {
    once "$1" run_npm_pack "${@:2}"
}

# conda_environment NAME PACKAGE=VERSION...: programs land in NAME/bin. Without micromamba the installer ends.
conda_environment() {
    once "$1" run_micromamba "${@:2}"
}
