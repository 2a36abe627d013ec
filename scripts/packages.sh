#!/bin/bash
# Installs whichever Debian packages a make target needs and lacks, saying so first.
set -euo pipefail

build=(gcc libc6-dev binutils meson ninja-build pkgconf
    libzydis-dev libzstd-dev libdw-dev libelf-dev libjansson-dev libiberty-dev libxxhash-dev
    libcurl4-gnutls-dev libdebuginfod-dev libcapstone-dev libtracefs-dev libtraceevent-dev)
manual=(help2man)
browser=(chromium chromium-driver python3-selenium fonts-dejavu-core)
# The -core packages hold only programs: they neither set up nor start a system server.
mariadb=(python3 mariadb-server-core mariadb-client-core sysbench)
# redis-tools holds the server's program, without its service.
servers=(postgresql-common postgresql redis-tools nginx linux-perf)
runtimes=(default-jdk-headless golang-go nodejs)
tests=(libcmocka-dev g++ lld musl-tools sqlite3 bolt-19 lua5.4 luajit stress-ng
    xz-utils bzip2 git libpython3.11-testsuite systemtap-sdt-dev bpftrace)
# What reads each exported format, and what the fleet's and the page's tests talk to.
consumers=(csmith libcsmith-dev autofdo clang-19 llvm-19 lcov libdevel-nytprof-perl valgrind strace
    clickhouse-server python3-statsmodels "${browser[@]}" zsh man-db)
packaging=("${manual[@]}" dpkg-dev)
optimizers=(bolt-19 libbolt-19-dev clang-19 llvm-19 libclang-rt-19-dev linux-perf dpkg-dev bison flex tcl
    postgresql-common postgresql)
benchmarks=(xz-utils bzip2 lua5.4 sqlite3 linux-perf valgrind nginx zstd time gnuplot-nox bpftrace
    default-jdk-headless nodejs luajit postgresql-common postgresql
    "${browser[@]}")
cross=(qemu-system-arm g++-aarch64-linux-gnu llvm-19 cpio kmod)
linters=(clang-format clang-tidy shellcheck lua-check flake8 mypy node-typescript)
# The services that come with packages. The tests use none of them.
declare -A services=([postgresql-common]=postgresql [nginx]=nginx
    [clickhouse-server]=clickhouse-server)

case "${1-}" in
build) wanted=("${build[@]}") ;;
demo) wanted=("${build[@]}" "${mariadb[@]}") ;;
install) wanted=("${build[@]}" "${manual[@]}") ;;
deb) wanted=("${build[@]}" "${packaging[@]}") ;;
test)
    wanted=("${build[@]}" "${mariadb[@]}" "${servers[@]}" "${runtimes[@]}" "${tests[@]}"
        "${consumers[@]}" "${packaging[@]}")
    ;;
adapt) wanted=("${build[@]}" "${mariadb[@]}" "${servers[@]}" stress-ng firefox-esr) ;;
pgo) wanted=("${build[@]}" python3 "${optimizers[@]}") ;;
arm64) wanted=("${build[@]}" python3 "${runtimes[@]}" "${tests[@]}" "${cross[@]}") ;;
bench) wanted=("${build[@]}" "${mariadb[@]}" "${benchmarks[@]}") ;;
lint) wanted=("${linters[@]}" "${runtimes[@]}") ;;
format) wanted=(clang-format) ;;
*)
    echo "usage: $0 build|install|deb|demo|test|arm64|bench|adapt|pgo|lint|format" >&2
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

as_root=(env DEBIAN_FRONTEND=noninteractive)
if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
        echo "Packages are missing, and there is no sudo. Run this as root, then try again:" >&2
        echo "  apt-get update && apt-get install --no-install-recommends ${missing[*]}" >&2
        exit 1
    fi
    as_root=(sudo "${as_root[@]}")
fi
apt_get=("${as_root[@]}" apt-get -qq -o DPkg::Lock::Timeout=300)

new_services=()
for package in "${missing[@]}"; do
    [[ -z ${services[$package]-} ]] || new_services+=("${services[$package]}")
done

# A package asks this script before it starts its service, and 101 means no.
policy=/usr/sbin/policy-rc.d
if ((${#new_services[@]} > 0)) && [[ ! -e $policy ]]; then
    trap '"${as_root[@]}" rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | "${as_root[@]}" install -m 755 /dev/stdin "$policy"
fi

echo "Installing the missing Debian packages: ${missing[*]}"
"${apt_get[@]}" update || echo "Could not update the package lists; trying the old ones." >&2
# --no-remove: better to fail than to displace a conflicting package, such as a MySQL server.
"${apt_get[@]}" install --no-install-recommends --no-remove "${missing[@]}" </dev/null
for service in "${new_services[@]}"; do
    echo "Disabling the new $service service, so that it does not start at boot."
    "${as_root[@]}" /usr/sbin/update-rc.d "$service" disable
done
