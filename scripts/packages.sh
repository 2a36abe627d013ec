#!/bin/bash
# Installs whichever Debian packages a make target needs and lacks, saying so first.
set -euo pipefail

build=(gcc libc6-dev binutils meson ninja-build pkgconf
    libzydis-dev libzstd-dev libdw-dev libelf-dev libjansson-dev libiberty-dev libxxhash-dev)
# The -core packages hold only programs: they neither set up nor start a system server.
mariadb=(python3 mariadb-server-core mariadb-client-core sysbench)
tests=(libcmocka-dev g++ lld musl-tools sqlite3 bolt-19)
benchmarks=(xz-utils bzip2 lua5.4 sqlite3 linux-perf)
linters=(clang-format clang-tidy shellcheck flake8 mypy)

case "${1-}" in
build) wanted=("${build[@]}") ;;
demo) wanted=("${build[@]}" "${mariadb[@]}") ;;
test) wanted=("${build[@]}" "${mariadb[@]}" "${tests[@]}") ;;
bench) wanted=("${build[@]}" "${mariadb[@]}" "${benchmarks[@]}") ;;
lint) wanted=("${linters[@]}") ;;
format) wanted=(clang-format) ;;
*)
    echo "usage: $0 build|demo|test|bench|lint|format" >&2
    exit 2
    ;;
esac

if ! command -v apt-get >/dev/null; then
    echo "This is not Debian. Going on, assuming you have the likes of: ${wanted[*]}"
    exit 0
fi

installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n')
missing=()
for package in "${wanted[@]}"; do
    grep --quiet --line-regexp --fixed-strings "installed $package" <<<"$installed" ||
        missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

apt_get=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
        echo "Packages are missing, and there is no sudo. Run this as root, then try again:" >&2
        echo "  apt-get update && apt-get install --no-install-recommends ${missing[*]}" >&2
        exit 1
    fi
    apt_get=(sudo "${apt_get[@]}")
fi

echo "Installing the missing Debian packages: ${missing[*]}"
"${apt_get[@]}" update || echo "Could not update the package lists; trying the old ones." >&2
# --no-remove: better to fail than to displace a conflicting package, such as a MySQL server.
"${apt_get[@]}" install --no-install-recommends --no-remove "${missing[@]}" </dev/null
