"""Counts the instructions that perch costs on AArch64, in an emulated guest."""

import argparse
import os
import sys
from pathlib import Path

from bench import programs
from bench.arm64.guest import SCALES
from scripts import arm64
from scripts.processes import Word, output_of


def prepare_rival(home: Path, folder: Path) -> list[Word]:
    """The guest sees only the source tree."""
    sources = Path(__file__).resolve().parent.parent / "dynamorio"
    copy, client = folder / "dynamorio", folder / "call_tracer.so"
    copy.mkdir(exist_ok=True)
    output_of("cp", "--recursive", "--no-clobber", home / "bin64", home / "lib64", copy)
    output_of("aarch64-linux-gnu-gcc", "-O2", "-shared", "-fPIC", "-nostdlib",
              "-fno-stack-protector", "-DLINUX", "-DARM_64", f"-I{home / 'include'}",
              sources / "call_tracer.c", f"-L{home / 'lib64/release'}", "-ldynamorio", "-o", client)
    return ["--rival", copy / "bin64/drrun", client]


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench-arm64 ARGS=", description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(SCALES)}, mariadb")
    options = parser.parse_args()

    build = options.build.resolve()
    arm64.cross_build(build, targets=["perch"])
    inputs = build / "bench-inputs"
    inputs.mkdir(exist_ok=True)
    for name, scale in SCALES.items():
        programs.PROGRAMS[name](inputs, scale)
    home = os.environ.get("DYNAMORIO_ARM64_HOME")
    return arm64.in_guest("python3", "-B", "-m", "bench.arm64.guest", build / "perch", inputs,
                          *(options.rows or [*SCALES, "mariadb"]),
                          *(prepare_rival(Path(home), build) if home else []),
                          tcg="icount")


if __name__ == "__main__":
    sys.exit(main())
