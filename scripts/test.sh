# shellcheck shell=bash
# ./dev test. Each build has a lane of steps, and the two lanes run side by side, so that no core waits.

TEST_LOGS=build/test-logs

minutes() {
    printf '%d:%02d' $(($1 / 60)) $(($1 % 60))
}

# step NAME COMMAND...: sets STEP_STATUS, and adds a row to the table of times.
# The command's output is shown if it fails. If it passes, only pytest's summary is.
step() {
    local log=$TEST_LOGS/$LANE-${1//[ \/]/-}.log began=$SECONDS result=ok
    # Not in a condition, where bash would let the command go on after an error.
    set +e
    (
        set -e
        "${@:2}"
    ) &>"$log" </dev/null
    STEP_STATUS=$?
    set -e
    if ((STEP_STATUS == 0)); then
        grep -E '^(SKIPPED|=+ [0-9]+ passed)' "$log" || true
    else
        result="FAILED: see $log"
        cat "$log"
    fi
    printf '%-10s %-14s %5s  %s\n' "$LANE" "$1" "$(minutes $((SECONDS - began)))" "$result" |
        tee -a "$TEST_LOGS/$LANE.times"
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
    fi
    step tests/e2e pytest_round e2e
    unstage
}

run_all_tests() {
    local began=$SECONDS
    # The lanes cannot both ask at the terminal.
    apparmor_get_consent /tmp/stint.XXXXXX/{usr/local/bin/stint,tools/bwrap,installed/{from-git,deb/usr,bare}/bin/stint}
    can_be_root || true
    rm -rf "$TEST_LOGS"
    mkdir -p "$TEST_LOGS"
    say "testing build and build-asan side by side; each step writes its output to $TEST_LOGS/"
    # Nothing goes through this pipe. Unlike a background job, both of its ends hear Ctrl-C.
    lane build >&2 | lane build-asan >&2

    printf '\n'
    cat "$TEST_LOGS"/{build,build-asan}.times
    printf '%-25s %5s\n' "in all, side by side" "$(minutes $((SECONDS - began)))"
    ! grep -q FAILED "$TEST_LOGS"/*.times || die "some steps have failed"
    say "every test that ran has passed"
}
