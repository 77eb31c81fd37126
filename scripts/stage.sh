# shellcheck shell=bash
# Runs tests against an installed copy in a temporary folder. The checkout may be out of the test account's
# reach, and stint refuses to run from a folder that a sandbox could write.

STAGE=
STAGE_BUILD=

if ((EUID == 0)); then
    TEST_USER=stint-test
else
    TEST_USER=$(id -un)
fi

ensure_test_user() {
    id "$TEST_USER" &>/dev/null && return
    say "creating the system account $TEST_USER, to run tests without privileges"
    # Another ./dev may be doing the same.
    as_root useradd --system --user-group --no-create-home --home-dir /nonexistent --shell /bin/sh \
        "$TEST_USER" || id "$TEST_USER" >/dev/null
}

# stage BUILD_DIR
stage() {
    local item
    ensure_test_user
    trap unstage EXIT
    # Not TMPDIR, which may be private to the caller, or too long for the path of a Unix socket.
    STAGE=$(realpath "$(mktemp -d /tmp/stint.XXXXXX)")
    STAGE_BUILD=$1
    locked "$1" meson install -C "$1" --no-rebuild --quiet --destdir "$STAGE"
    for item in tests ci docs scripts packaging README.md setup.cfg; do
        [[ ! -e $item ]] || cp -R "$item" "$STAGE/"
    done
    cp "$1"/tests/faults/{libinject.so,dynamic-helper} "$STAGE/tests/faults/"
    # For the benchmark of a build.
    mkdir "$STAGE/source"
    cp -R meson.build meson_options.txt LICENSE README.md broker common docs helper packaging profiles providers scrubber "$STAGE/source/"
    # A profile for the system's own bwrap would lift the restriction for everybody.
    install -D "$(command -v bwrap)" "$STAGE/tools/bwrap"
    chmod -R a+rX "$STAGE"

    apparmor_get_consent "$STAGE/usr/local/bin/stint" "$STAGE/tools/bwrap"
    apparmor_load_temporary "$STAGE/usr/local/bin/stint" "$STAGE/tools/bwrap"
}

unstage() {
    [[ -n $STAGE ]] || return 0
    # While a profile is loaded the folder must stay, or anybody could put a program at its path.
    apparmor_unload_temporary || die "could not unload an AppArmor profile, so $STAGE is left in place"
    if [[ -e $STAGE/root ]]; then
        as_root rm -rf --one-file-system "$STAGE"
    else
        # Tests leave folders without permissions behind.
        ((EUID == 0)) || chmod -R u+rwX "$STAGE"
        rm -rf --one-file-system "$STAGE"
    fi
    STAGE=
}

# stage_command USER SCRATCH_DIR: sets COMMAND to the words that start a program in a minimal environment.
stage_command() {
    COMMAND=(
        env -i -C "$STAGE" "PATH=$SYSTEM_PATH" "HOME=$2/home" "USER=$1" "LOGNAME=$1" SHELL=/bin/sh
        LANG=C.UTF-8 "PYTHONPATH=$STAGE/tests" PYTHONDONTWRITEBYTECODE=1 "PYTEST_DEBUG_TEMPROOT=$2"
        "STINT_TEST_TOOLS=$STINT_TEST_TOOLS" "STINT_TEST_BIN=$STAGE/usr/local/bin"
        "STINT_TEST_BWRAP=$STAGE/tools/bwrap" ${CI:+"CI=$CI"} ${TERM:+"TERM=$TERM"}
        ${STINT_BENCH_MIB:+"STINT_BENCH_MIB=$STINT_BENCH_MIB"}
        ${STINT_BENCH_ROUNDS:+"STINT_BENCH_ROUNDS=$STINT_BENCH_ROUNDS"}
        ${STINT_BENCH_SECONDS:+"STINT_BENCH_SECONDS=$STINT_BENCH_SECONDS"}
    )
    [[ $STAGE_BUILD != build-asan ]] || COMMAND+=(STINT_TEST_SANITIZED=1)
}

# compile_tests: once, for all the workers of every round, which cannot write to the stage.
compile_tests() {
    stage_command "$(id -un)" /nonexistent
    "${COMMAND[@]}" env -u PYTHONDONTWRITEBYTECODE "$PYTHON" -m pytest --collect-only -qq tests/{e2e,root,install}
}

# user_command: sets COMMAND, and DROP to the words with which root becomes the test account.
user_command() {
    local group
    group=$(id -g "$TEST_USER")
    DROP=(setpriv --reuid "$TEST_USER" --regid "$group" --init-groups)
    install -d -o "$TEST_USER" -g "$group" "$STAGE/user" "$STAGE/user/home" || return
    stage_command "$TEST_USER" "$STAGE/user"
}

in_stage_as_user() {
    user_command || return
    ((EUID == 0)) || DROP=()
    "${DROP[@]}" "${COMMAND[@]}" "$@"
}

# Where root is at hand, the command gets a mount namespace that saves it time in two ways. Each TLS client parses
# all of the machine's root certificates when it starts, and no test's server is under any of them, so there is only
# one. And the sanitized build's homes are in memory, while the plain build's stay on the disk.
in_stage_with_own_mounts() {
    local certs=/etc/ssl/certs in_memory=
    [[ $STAGE_BUILD != build-asan ]] || in_memory=$STAGE/user
    if ! { ((EUID == 0)) || sudo -n true; } 2>/dev/null || ! as_root unshare --mount true 2>/dev/null; then
        in_stage_as_user "$@"
        return
    fi
    mkdir -p "$STAGE/certs"
    sed '/END CERTIFICATE/q' "$certs/ca-certificates.crt" >"$STAGE/certs/ca-certificates.crt"
    user_command || return
    # shellcheck disable=SC2016 # For the inner shell.
    as_root unshare --mount sh -ec '
        mount --bind "$1" "$2"
        [ -z "$3" ] || { mount -t tmpfs -o "mode=755,uid=$4" homes "$3" && install -d -o "$4" "$3/home"; }
        shift 4
        exec "$@"' - "$STAGE/certs" "$certs" "$in_memory" "$(id -u "$TEST_USER")" "${DROP[@]}" "${COMMAND[@]}" "$@"
}

in_stage_as_root() {
    as_root install -d "$STAGE/root" "$STAGE/root/home" || return
    stage_command root "$STAGE/root"
    as_root "${COMMAND[@]}" "STINT_TEST_USER=$TEST_USER" "$@"
}

# pytest_round e2e|root|install [PYTEST ARGS]: pytest takes the whole folder only if the arguments name no tests.
pytest_round() {
    local runner=in_stage_as_user
    [[ $1 != e2e ]] || runner=in_stage_with_own_mounts
    [[ $1 != root ]] || runner=in_stage_as_root
    # Without the folder, pytest would fall back on every test that it can find.
    [[ -d $STAGE/tests/$1 ]] || die "there is no tests/$1"
    say "tests/$1 against $STAGE_BUILD"
    "$runner" "$PYTHON" -m pytest -n 4 -rsfE -o "testpaths=tests/$1" "${@:2}"
}
