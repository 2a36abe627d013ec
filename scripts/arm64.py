"""Builds perch for AArch64 on an x86-64 host, and runs commands in an emulated guest."""

import argparse
import compileall
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from scripts.processes import Word, output_of

ROOT = Path(__file__).resolve().parent.parent
VM = ROOT / "scripts/arm64-vm"
SLOWDOWN = 10  # of a guest, for what counts as a hang

LIBRARIES = ["libzydis-dev", "libzstd-dev", "libdw-dev", "libelf-dev", "libjansson-dev",
             "libiberty-dev", "libxxhash-dev", "libcmocka-dev", "musl-dev", "libstdc++6",
             "libtsan2", "libcurl4-gnutls-dev", "libdebuginfod-dev", "libcapstone-dev",
             "systemtap-sdt-dev", "libtracefs-dev", "libtraceevent-dev"]
PROGRAMS = ["python3", "binutils", "sqlite3", "mariadb-server-core", "libssl3"]
MORE_PROGRAMS = ["default-jre-headless", "nodejs", "luajit", "mariadb-client-core", "sysbench",
                 "redis-tools", "bzip2", "lua5.4", "procps", "linux-perf"]


def prepare_guest(packages: Sequence[str]) -> Path:
    for pages in ("4k", "16k"):
        subprocess.run([VM, "setup", *packages], env=os.environ | {"ARM64_VM_PAGES": pages},
                       check=True)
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


def configure(build: Path, packages: Sequence[str] = ()) -> Path:
    """Returns the guest's root."""
    sysroot = prepare_guest([*LIBRARIES, *PROGRAMS, *packages])
    if not (build / "build.ninja").exists():
        subprocess.run(["meson", "setup", build, "-Dtests=true", "-Dwerror=true", "--cross-file",
                        write_cross_file(build, sysroot), "--cross-file",
                        ROOT / "scripts/aarch64.ini"], check=True)
    return sysroot


def cross_build(build: Path, packages: Sequence[str] = MORE_PROGRAMS,
                targets: Sequence[str] = ()) -> Path:
    sysroot = configure(build, packages)
    subprocess.run(["ninja", "-C", build, *targets], check=True)
    return sysroot


def in_guest(*command: Word, cpu: str = "neoverse-n1", pages: str = "4k",
             tcg: str = "single") -> int:
    """Runs a command at the top of the source tree, which holds all that it can write for good.

    It gets one CPU. Emulated ones take turns of 0.1 s, for which interrupts and the clock wait.
    """
    settings = {"ARM64_VM_CPU": cpu, "ARM64_VM_PAGES": pages, "ARM64_VM_TCG": tcg,
                "ARM64_VM_TIMEOUT": "0"}
    launcher: list[Word] = [VM, "run", ROOT, "taskset", 1, "env", f"TEST_SLOWDOWN={SLOWDOWN}"]
    return subprocess.call([str(word) for word in (*launcher, *command)],
                           env=os.environ | settings)


def main() -> None:
    parser = argparse.ArgumentParser(description="Sets up a guest, and a cross build for it.")
    parser.add_argument("build", type=Path, help="a folder within the source tree")
    configure(parser.parse_args().build.resolve())


if __name__ == "__main__":
    main()
