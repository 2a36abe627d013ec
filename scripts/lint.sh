#!/bin/bash
# `lint.sh check BUILD [CROSS_BUILD]` runs every linter, given a build with tests for this CPU, and one
# for the other. `lint.sh format` formats the C.
set -euo pipefail
cd "$(dirname "$0")/.."

sources() {
    find . -type d \( -path './build*' -o -name .git \) -prune -o -type f -name "$1" -print | sort
}

clients=bench/dynamorio
page=src/cli/page
mapfile -t c_files < <(sources '*.[ch]' && sources '*.cc')
mapfile -t python_files < <(sources '*.py')
mapfile -t shell_files < <(sources '*.sh' && sources '*.bash' && echo .ci/run && echo scripts/arm64-vm)
mapfile -t lua_files < <(sources '*.lua')
mapfile -t go_files < <(sources '*.go')
mapfile -t java_files < <(sources '*.java')
mapfile -t javascript_files < <(sources '*.js' | grep -v "^./$page/" && sources '*.d.ts')

# Prints a file's findings in one piece, and nothing for a clean file.
tidy_one() {
    local findings
    local headers=("--extra-arg=-I$PWD/"{include,src,"src/arch/$2"}) # for the runtime
    findings=$(clang-tidy --quiet "${headers[@]}" -p "$1" "$3" 2>&1) && return
    grep -v ' generated\.$' <<<"$findings"
    return 1
}

# Takes the files on standard input.
tidy_for() {
    export -f tidy_one
    xargs -d '\n' -n 1 -P "$(nproc)" bash -c 'tidy_one "$@"' tidy "$1" "$2"
}

other_cpu=$([[ $HOSTTYPE == x86_64 ]] && echo aarch64 || echo x86_64)

tidy() {
    sources '*.c' | grep -v -e "^./$clients/" -e "/$other_cpu/" | tidy_for "$1" "$HOSTTYPE"
}

tidy_other_cpu() {
    if [[ -z $1 ]]; then
        echo "lint: the code for $other_cpu is left out, because there is no cross build"
        return
    fi
    sources '*.c' | grep -e "/$other_cpu/" -e /runtime.c | tidy_for "$1" "$other_cpu"
}

# The benchmark's clients for DynamoRIO need its headers, which Debian does not have.
tidy_clients() {
    if [[ -z ${DYNAMORIO_HOME-} ]]; then
        echo "lint: $clients is left out, because DYNAMORIO_HOME is not set"
        return
    fi
    clang-tidy --quiet "--extra-arg=-isystem$DYNAMORIO_HOME/include" "$clients"/*.c
}

# Each Go, Java and JavaScript file is a program of its own.
check_go() {
    local differences
    differences=$(gofmt -d "${go_files[@]}") || return
    [[ -z $differences ]] || { echo "$differences" && return 1; }
    printf '%s\n' "${go_files[@]}" | GOCACHE=$(realpath "$1")/go xargs -d '\n' -n 1 go vet
}

check_java() {
    printf '%s\n' "${java_files[@]}" | xargs -d '\n' -n 1 javac -Xlint:all -Werror -d "$1/java"
}

check_javascript() {
    local tsc=(tsc --noEmit --strict --allowJs --checkJs --target es2021 --typeRoots /nonexistent)
    "${tsc[@]}" --lib es2021 --module commonjs "${javascript_files[@]}" &&
        "${tsc[@]}" --lib es2021,dom --noUnusedLocals --noUnusedParameters "$page"/*.js
}

failed=()
lint() {
    echo "lint: $1"
    "${@:2}" || failed+=("$1")
}

case "${1-}" in
format)
    clang-format -i "${c_files[@]}"
    ;;
check)
    build=${2:?name a build directory}
    lint clang-format clang-format --dry-run --Werror "${c_files[@]}"
    lint shellcheck shellcheck "${shell_files[@]}"
    lint flake8 /usr/bin/python3 -m flake8 "${python_files[@]}"
    lint mypy /usr/bin/python3 -m mypy --cache-dir "$build/mypy" "${python_files[@]}"
    lint go check_go "$build"
    lint javac check_java "$build"
    lint tsc check_javascript
    lint luacheck luacheck --quiet --globals sysbench event -- "${lua_files[@]}"
    lint clang-tidy tidy "$build"
    lint clang-tidy-cross tidy_other_cpu "${3-}"
    lint clang-tidy-clients tidy_clients
    if ((${#failed[@]} > 0)); then
        echo "lint: failed: ${failed[*]}" >&2
        exit 1
    fi
    ;;
*)
    echo "usage: $0 check BUILD [CROSS_BUILD] | format" >&2
    exit 2
    ;;
esac
