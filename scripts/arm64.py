"""Builds perch for AArch64 on an x86-64 host, and runs its tests in emulated guests."""

import argparse
import compileall
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.processes import Word, output_of

ROOT = Path(__file__).resolve().parent.parent
VM = ROOT / "scripts/arm64-vm"
MODELS = {"max": "max,pauth-impdef=on", "a72": "cortex-a72"}
SLOWDOWN = 10  # of a guest, for what counts as a hang

LIBRARIES = ["libzydis-dev", "libzstd-dev", "libdw-dev", "libelf-dev", "libjansson-dev",
             "libiberty-dev", "libxxhash-dev", "libcmocka-dev", "musl-dev", "libstdc++6", "libtsan2"]
PROGRAMS = ["python3", "binutils", "sqlite3", "mariadb-server-core", "libssl3"]
MORE_PROGRAMS = ["default-jre-headless", "nodejs", "luajit", "mariadb-client-core", "sysbench",
                 "redis-tools", "bzip2", "lua5.4", "procps", "linux-perf"]

# Each model takes its own part. The hazard programs run in the modes below.
SHORT_FORM = {
    "max": ["exact_authenticated", "exact_signals", "exact_literals", "vector_state",
            "guarded_pages", "real_eintr"],
    "a72": ["oracle", "exact_exclusives", "exact_returns", "exact_busy_registers",
            "exclusive_counters", "registers", "attach_in_wait"],
}
SHORT_MODES = ["--mode=windows", "--mode=full"]


def prepare_guest(packages: Sequence[str]) -> Path:
    subprocess.run([VM, "setup", *packages], check=True)
    sysroot = Path(output_of(VM, "sysroot").strip())
    # Packages are only unpacked, and compiling Python's library anew would take most of each test.
    compileall.compile_dir(sysroot / "usr/lib/python3.11", quiet=2, maxlevels=1)
    return sysroot


def write_cross_file(build: Path, sysroot: Path) -> Path:
    """With stand-ins for the tools that assume that they run on their own CPU."""
    tools = build / "tools"
    tools.mkdir(parents=True, exist_ok=True)
    specs = (sysroot / "usr/lib/aarch64-linux-musl/musl-gcc.specs").read_text()
    (tools / "musl.specs").write_text(specs.replace("/usr/", f"{sysroot}/usr/"))
    if not (tools / "ld.lld").is_symlink():
        (tools / "ld.lld").symlink_to(shutil.which("ld.lld") or "ld.lld")
    paths = tools / "paths.ini"
    paths.write_text(f"[constants]\nsysroot = '{sysroot}'\ntools = '{tools}'\n")
    return paths


def cross_build(build: Path, packages: Sequence[str] = MORE_PROGRAMS,
                targets: Sequence[str] = ()) -> Path:
    """Returns the guest's root."""
    sysroot = prepare_guest([*LIBRARIES, *PROGRAMS, *packages])
    if not (build / "build.ninja").exists():
        subprocess.run(["meson", "setup", build, "-Dtests=true", "-Dwerror=true", "--cross-file",
                        write_cross_file(build, sysroot), "--cross-file",
                        ROOT / "scripts/aarch64.ini"], check=True)
    subprocess.run(["ninja", "-C", build, *targets], check=True)
    return sysroot


def in_guest(*command: Word, cpu: str, tcg: str = "single") -> int:
    """Runs a command at the top of the source tree, which holds all that it can write for good."""
    settings = {"ARM64_VM_CPU": cpu, "ARM64_VM_TCG": tcg, "ARM64_VM_TIMEOUT": "0"}
    launcher: list[Word] = [VM, "run", ROOT, "env", f"TEST_SLOWDOWN={SLOWDOWN}"]
    return subprocess.call([str(word) for word in (*launcher, *command)],
                           env=os.environ | settings)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder within the source tree")
    parser.add_argument("tests", nargs="*", help="patterns for suite:name (default: all that can)")
    parser.add_argument("--cpu", choices=MODELS, action="append",
                        help="max has PAC, BTI and SVE, and a72 only exclusives (default: both)")
    parser.add_argument("--short", action="store_true", help="only a few tests on each model")
    options = parser.parse_intermixed_args()

    build = options.build.resolve()
    cross_build(build, [] if options.short else MORE_PROGRAMS)
    listing = build / "tests.json"
    listing.write_text(json.dumps(json.loads(output_of("meson", "introspect", "--tests", build))))

    def run_on(model: str) -> int:
        chosen = ([*SHORT_MODES, *(f"*:{name}" for name in SHORT_FORM[model])] if options.short
                  else options.tests)
        return in_guest("python3", "-B", "-m", "scripts.guest_tests", listing, model, *chosen,
                        cpu=MODELS[model])

    with ThreadPoolExecutor() as guests:
        return any(list(guests.map(run_on, options.cpu or MODELS)))


if __name__ == "__main__":
    sys.exit(main())
