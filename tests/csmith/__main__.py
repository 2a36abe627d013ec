"""Random programs of Csmith's must give their native checksums under the optimiser."""

import argparse
import itertools
import select
import subprocess
import time
from functools import partial
from multiprocessing import Pool
from pathlib import Path

from scripts.processes import (HANG_SECONDS, Word, background, output_of, require, run_script,
                               scratch_folder)

DRIVER = Path(__file__).resolve().parent / "driver.c"
LEVELS = ("-O0", "-O1", "-O2", "-Os")
LONGEST_NATIVE_RUN = 0.05  # seconds; some never end
REBUILDS = 2


def build(seed: int, folder: Path) -> Path:
    source, executable = folder / "random.c", folder / "random"
    source.write_text(output_of("env", "-C", folder, "csmith", "--seed", seed, "--no-argc",
                                "--max-funcs", 6))
    output_of("gcc", "-w", LEVELS[seed % len(LEVELS)], "-I/usr/include/csmith",
              "-Dmain=csmith_main", "-c", source, "-o", folder / "random.o")
    output_of("gcc", "-fno-builtin", DRIVER, folder / "random.o", "-o", executable)
    return executable


def native_checksum(executable: Path) -> bytes | None:
    with background(executable, stdout=subprocess.PIPE) as process:
        assert process.stdout
        if not select.select([process.stdout], [], [], LONGEST_NATIVE_RUN)[0]:
            return None
        return bytes(process.stdout.buffer.readline())  # type: ignore[attr-defined]


def check(perch: Path, seed: int) -> bool:
    """False if the program is of no use. Otherwise it runs until its plans have run twice."""
    with scratch_folder() as folder:
        executable = build(seed, folder)
        if not (expected := native_checksum(executable)):
            return False
        output, messages = folder / "output", folder / "messages"
        command: list[Word] = [perch, "run", "--cold", "-t", "optimize,restless,verbose",
                               executable]
        with (output.open("w") as out, messages.open("w") as errors,
              background(*command, stdout=out, stderr=errors) as process):
            deadline = time.monotonic() + HANG_SECONDS
            while messages.read_text().count("learns again") < REBUILDS:
                require(process.poll() is None and time.monotonic() < deadline,
                        f"seed {seed} ended or hung:\n{messages.read_text()}")
                time.sleep(0.01)
        seen = set(output.read_bytes().splitlines(keepends=True)[:-1])
        require(seen == {expected}, f"seed {seed} gave {seen}, and natively {expected!r}")
    return True


def main() -> None:
    parser = argparse.ArgumentParser(prog="make csmith ARGS=", description=__doc__)
    parser.add_argument("--perch", type=Path, required=True, help="the executable")
    parser.add_argument("--programs", type=int, default=500, metavar="N", help="default: 500")
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="the first (default: 1)")
    parser.add_argument("--jobs", type=int, default=2, metavar="N", help="default: 2")
    options = parser.parse_args()
    seeds = itertools.count(options.seed)
    passed = tried = 0
    with Pool(options.jobs) as pool:
        while passed < options.programs:
            batch = list(itertools.islice(seeds, options.programs - passed))
            passed += sum(pool.imap_unordered(partial(check, options.perch.resolve()), batch))
            tried += len(batch)
        pool.close()
        pool.join()
    print(f"{passed} programs gave their native checksums; "
          f"{tried - passed} more ran too long natively.")


if __name__ == "__main__":
    run_script(main)
