# shellcheck shell=bash
# Formatters and linters. Without file names they take the whole checkout.

export TIDY_STAMPS=build/tidy

# Versions of the clang tools disagree about layout and findings; 14 is the one that counts.
clang_tool() {
    if have "$1-14"; then
        echo "$1-14"
    else
        say "$1-14 is not installed, so results may differ from CI's"
        echo "$1"
    fi
}

all_files() {
    find . \( -name .git -o -path './build*' -o -name '.*cache' \) -prune -o -type f -printf '%P\n' | sort
}

# sort_files [FILE...]: fills C_FILES, C_SOURCES, PYTHON_FILES, TYPED_FILES and SHELL_FILES.
sort_files() {
    local file files=()
    C_FILES=() C_SOURCES=() PYTHON_FILES=() TYPED_FILES=() SHELL_FILES=()
    for file in "$@"; do
        [[ -f $file ]] || die "$file is not a file; name files from the top of the checkout"
        files+=("$(realpath --relative-to=. -- "$file")")
    done
    (($#)) || mapfile -t files < <(all_files)
    for file in "${files[@]}"; do
        case $file in
        *.c) C_FILES+=("$file") C_SOURCES+=("$file") ;;
        *.h) C_FILES+=("$file") ;;
        tests/standins/*.py | tests/harness/*.py | tests/bench/*.py | tests/faults/*.py | tests/demo/*.py) PYTHON_FILES+=("$file") TYPED_FILES+=("$file") ;;
        *.py) PYTHON_FILES+=("$file") ;;
        *.sh) SHELL_FILES+=("$file") ;;
        *) if head -n 1 "$file" | grep -Eqa '^#!.*\b(ba)?sh\b'; then SHELL_FILES+=("$file"); fi ;;
        esac
    done
}

lint_format() {
    "$(clang_tool clang-format)" --dry-run --Werror "$@"
}

# tidy_file PROGRAM FILE: what passes gets a stamp with the time at which its check began.
tidy_file() {
    local stamp=$TIDY_STAMPS/$2
    mkdir -p "${stamp%/*}"
    touch "$stamp.new"
    "$1" -p build --quiet --extra-arg=-Wno-unknown-warning-option --extra-arg=-fno-caret-diagnostics "$2" &&
        mv "$stamp.new" "$stamp"
}

# untidy_files PROGRAM FILE...: all but those that have passed since ninja last compiled them, which it does
# after any change to the file, its headers or its flags. The largest come first, so that no core idles at the end.
untidy_files() {
    local file object input
    local -A built=() stale=()
    while read -r file object; do
        built[$file]=yes
        for input in "build/$object" "$file" "$1" .clang-tidy scripts/lint.sh; do
            [[ -e $input && $TIDY_STAMPS/$file -nt $input ]] || stale[$file]=yes
        done
    done < <(ninja -C build -t commands | sed -n 's|.* -o \([^ ]*\) -c \.\./\([^ ]*\)$|\2 \1|p')
    for file in "${@:2}"; do
        [[ -n ${built[$file]-} && -z ${stale[$file]-} ]] || echo "$file"
    done | xargs -r -d '\n' ls -S
}

lint_tidy() {
    local program
    program=$(command -v "$(clang_tool clang-tidy)") || return
    # The build supplies each file's compiler flags, and generated headers.
    build build >&2 || return
    export -f tidy_file
    untidy_files "$program" "$@" | xargs -r -d '\n' -n 1 -P "$(nproc)" bash -c 'tidy_file "$@"' - "$program"
}

lint_flake8() {
    "$PYTHON" -m flake8 "$@"
}

lint_mypy() {
    "$PYTHON" -m mypy "$@"
}

lint_shellcheck() {
    shellcheck --external-sources "$@"
}

# run_linter NAME FILE...: adds NAME to FAILED if it finds something.
run_linter() {
    (($# > 1)) || return 0
    say "$1: $(($# - 1)) files"
    "lint_${1#clang-}" "${@:2}" || FAILED+=("$1")
}

cmd_lint() {
    FAILED=()
    sort_files "$@"
    run_linter clang-format "${C_FILES[@]}"
    run_linter clang-tidy "${C_SOURCES[@]}"
    run_linter flake8 "${PYTHON_FILES[@]}"
    run_linter mypy "${TYPED_FILES[@]}"
    run_linter shellcheck "${SHELL_FILES[@]}"
    ((${#FAILED[@]} == 0)) || die "failed: ${FAILED[*]}"
}

cmd_format() {
    sort_files "$@"
    ((${#C_FILES[@]} == 0)) || "$(clang_tool clang-format)" -i "${C_FILES[@]}"
}
