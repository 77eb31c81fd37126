# shellcheck shell=bash
# libFuzzer under ASan and UBSan, in build-fuzz/. docs/fuzzing.md describes it.

FUZZ_SEEDS=tests/fuzz/corpus

build_fuzzer() {
    CC=clang configure build-fuzz -Dtests=true -Doptimization=1 -Db_sanitize=address,undefined -Db_lundef=false \
        -Dc_args=-fsanitize=fuzzer-no-link
    locked build-fuzz ninja -C build-fuzz tests/fuzz/fuzzer
}

# fuzz_target TARGET SECONDS: prints one row. What the fuzzer learns is kept for the next time.
fuzz_target() {
    local work=build-fuzz/work/$1 result=ok TIMEFORMAT='%U %S' spent
    mkdir -p "$work/corpus"
    spent=$({ time STINT_FUZZ_TARGET=$1 UBSAN_OPTIONS=print_stacktrace=1 build-fuzz/tests/fuzz/fuzzer \
        -max_total_time="$2" -max_len=16384 -len_control=100 -timeout=60 -print_final_stats=1 \
        -artifact_prefix="$work/" "$work/corpus" "$FUZZ_SEEDS/$1" &>"$work/log"; } 2>&1) ||
        result="FAILED: see $work/log"
    awk -v target="$1" -v spent="${spent//,/.}" -v result="$result" '
        $3 == "cov:" { edges = $4 }
        $1 == "stat::number_of_executed_units:" { runs = $2 }
        END { split(spent, s); printf "%-14s %8.1f %11d %6d  %s\n", target, s[1] + s[2], runs, edges, result }
    ' "$work/log"
    [[ $result == ok ]]
}

cmd_fuzz() {
    local seconds=600 target failed=()
    if [[ ${1-} =~ ^[1-9][0-9]*$ ]]; then
        seconds=$1
        shift
    fi
    local known=("$FUZZ_SEEDS"/*)
    known=("${known[@]##*/}")
    (($#)) || set -- "${known[@]}"
    for target in "$@"; do
        [[ " ${known[*]} " == *" $target "* ]] || die "there is no fuzz target $target; choose from: ${known[*]}"
    done
    install_packages scripts/packages/{build,demo}.txt <(printf '%s\n' clang libclang-rt-dev)
    build_fuzzer >&2

    printf '%-14s %8s %11s %6s\n' target seconds executions edges
    for target in "$@"; do
        fuzz_target "$target" "$seconds" || failed+=("$target")
    done
    ((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
}
