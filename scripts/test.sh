# shellcheck shell=bash
# ./dev test. Each build has a lane of steps, and the two lanes run side by side, so that no core waits.

TEST_LOGS=build/test-logs
SAMPLING=(--sample)

# row LANE STEP ELAPSED PROCESSOR [RESULT]
row() {
    printf '%-10s  %-13s %8s %10s  %s
' "$1" "$2" "$3" "$4" "${5-}"
}

# logged FILE COMMAND...
logged() (
    set -e
    "${@:2}" &>"$1" </dev/null
)

# step NAME COMMAND...: sets STEP_STATUS, and adds a row to the table of times.
# The command's output is shown if it fails. If it passes, only pytest's summary is.
step() {
    local log=$TEST_LOGS/$LANE-${1//[ \/]/-}.log result=ok TIMEFORMAT='%0R %0U %0S' real user system
    # Not in a condition, where bash would let the command go on after an error.
    set +e
    { time logged "$log" "${@:2}"; } 2>"$log.time"
    STEP_STATUS=$?
    set -e
    read -r real user system <"$log.time"
    if ((STEP_STATUS == 0)); then
        grep -E '^(SKIPPED|=+ [0-9]+ passed)' "$log" || true
    else
        result="FAILED: see $log"
        cat "$log"
    fi
    row "$LANE" "$1" "$real s" "$((user + system)) s" "$result" | tee -a "$TEST_LOGS/$LANE.times"
}

root_step() {
    if can_be_root; then
        step tests/root pytest_round root -n 2
    elif in_ci; then
        step tests/root die "sudo is needed"
    else
        say "NOT RUN, for want of sudo:" tests/root/test_*.py
    fi
}

# lane BUILD_DIR: the longest round is last, so that the lanes end with their work spread over the cores.
lane() {
    LANE=$1
    step compile build "$LANE"
    ((STEP_STATUS == 0)) || return 0
    step "unit tests" unit_tests "$LANE"
    stage "$LANE"
    step bytecode compile_tests
    root_step
    if [[ $LANE == build ]]; then
        step installations make_installations
        if ((STEP_STATUS == 0)); then
            admit_installations
            step tests/install pytest_round install -n 2
        fi
        step tests/e2e pytest_round e2e -n 3 "${SAMPLING[@]}"
    else
        step tests/e2e pytest_round e2e -n 5
    fi
    unstage
}

run_all_tests() {
    local began=$SECONDS
    # The lanes cannot both ask at the terminal.
    apparmor_get_consent /tmp/stint.XXXXXX/{usr/local/bin/stint,tools/bwrap,installed/{from-git,deb/usr,bare}/bin/stint}
    can_be_root || true
    # A cache of the checkout's own, through which build/ and the installations share their objects.
    export CCACHE_DIR=$PWD/build-cache CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1 CCACHE_MAXSIZE=500M
    rm -rf "$TEST_LOGS"
    mkdir -p "$TEST_LOGS"
    say "testing build and build-asan side by side; each step writes its output to $TEST_LOGS/"
    # Nothing goes through this pipe. Unlike a background job, both of its ends hear Ctrl-C.
    lane build >&2 | lane build-asan >&2

    echo
    row build step elapsed processor
    cat "$TEST_LOGS"/{build,build-asan}.times
    row both "side by side" "$((SECONDS - began)) s" ''
    ! grep -q FAILED "$TEST_LOGS"/*.times || die "some steps have failed"
    say "every test that ran has passed"
}
