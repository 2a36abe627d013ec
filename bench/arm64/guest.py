"""The guest's side. Its one CPU takes a nanosecond for each instruction, so CPU time counts them,
in user mode and in the kernel."""

import argparse
import os
import statistics
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from bench import coverage, overlap, programs
from bench.database import Database, database
from bench.meters import Stopwatch, cpu_seconds
from bench.modes import duration, perch_command, record_command
from bench.rig import Choices, Rig
from scripts.perch import Perch, has_cache
from scripts.processes import (Word, background, output_of, require, run_script, scratch_folder,
                               wait_until)

SCALES = {"bzip2": 0.04, "lua5.4": 0.08, "sqlite3": 0.1}
GOALS = {"base": 1.2, "full": 1.8}
RECORDING_SECONDS = 60
BUDGET = "4%"  # of a CPU so slow that 1% would hardly pay for translation
SLICE_SECONDS = 3


def _run(rig: Rig, command: Sequence[Word], mode: str | None) -> tuple[float, float, bytes]:
    """The instructions of the program and of perch, in thousand millions, and the output. The
    program waits for perch before its exec, so that the two are counted apart."""
    with ((rig.folder / "output").open("w+b") as output,
          background("sh", "-c", 'read -r _; exec "$@"', "gate", *command, stdin=subprocess.PIPE,
                     stdout=output) as target):
        assert target.stdin
        wait_until(lambda: b"gate" in (line := Path(f"/proc/{target.pid}/cmdline").read_bytes())
                   and not line.startswith(b"setpriv"), "the shell starts")
        with background(*(perch_command(rig, mode, "-p", target.pid) if mode else ["true"]),
                        stderr=subprocess.PIPE) as perch:
            wait_until(lambda: not mode or has_cache(target.pid), "perch attaches")
            target.stdin.close()
            os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
            with Stopwatch() as own:
                require(target.wait() == 0, f"{command} failed")
            with Stopwatch() as perchs:
                _, messages = perch.communicate()
        require(perch.returncode == 0, f"perch failed:\n{messages}")
        coverage.require_whole(messages)
        output.seek(0)
        return own.cpu_seconds, perchs.cpu_seconds, output.read()


def measure_programs(rig: Rig, names: Sequence[str]) -> None:
    ratios: dict[str, list[tuple[float, float]]] = {mode: [] for mode in GOALS}
    for name in names:
        command = programs.PROGRAMS[name](rig.inputs, SCALES[name])
        native, _, expected = _run(rig, command, None)
        for mode, found in ratios.items():
            own, perchs, output = _run(rig, command, mode)
            require(output == expected, f"{name} prints something else in mode {mode}")
            found.append((own / native, (own + perchs) / native))
            print(f"{name}, {mode}: {found[-1][0]:.3f} of {native:.2f} thousand million "
                  f"instructions, and {found[-1][1]:.3f} with perch's own", flush=True)
    for mode, found in ratios.items() if names else ():
        alone, together = map(statistics.geometric_mean, zip(*found))
        print(f"geometric mean, {mode}: {alone:.3f} against a goal of {GOALS[mode]}, and "
              f"{together:.3f} with perch's own", flush=True)


def _per_transaction(db: Database, action: Callable[[], object]) -> float:
    """Instructions of the server, and of any perch that the action runs."""
    with db.running():
        before = cpu_seconds(db.server.pid)
        with Stopwatch() as watch:
            action()
        spent = cpu_seconds(db.server.pid) - before + watch.cpu_seconds
    return 1e9 * spent / len(db.transactions.ending_in(watch.span))


def _undisturbed(db: Database, slices: int) -> list[float]:
    return [_per_transaction(db, lambda: db.left_alone(SLICE_SECONDS)) for _ in range(slices)]


def measure_mariadb(rig: Rig, rival: Sequence[Word] | None) -> None:
    with database() as db:
        slices = _undisturbed(db, 3)[1:]
        command = record_command(rig, "--budget", BUDGET, "-d", duration(RECORDING_SECONDS), "-p",
                                 db.server.pid)
        recorded = _per_transaction(db, lambda: output_of(*command))
        slices += _undisturbed(db, 2)
        sampled = overlap.profile(rig)
        share = overlap.overlap(sampled, overlap.full_profile(rig, db, 6))
    native = statistics.mean(slices)
    ours, noise = recorded / native - 1, (max(slices) - min(slices)) / native
    print(f"mariadb: {native:,.0f} instructions a transaction, within {noise:.2%}; a recording of "
          f"{RECORDING_SECONDS} s adds {ours:.2%} with perch's own, at an overlap of {share:.1%}",
          flush=True)
    if not rival:
        print("The reduction is left out, because DYNAMORIO_ARM64_HOME is not set.")
        return
    with database([rival[0], "-quiet", "-c", rival[1], "--"], warm_up=100) as db:
        theirs = min(_undisturbed(db, 2)) / native - 1
    print(f"mariadb: a clean call for each branch adds {theirs:.0%}, which is at least "
          f"{theirs / (ours + noise):,.0f} times as much, against a goal of 415.6")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("perch", type=Path)
    parser.add_argument("inputs", type=Path)
    parser.add_argument("rows", nargs="+", choices=[*SCALES, "mariadb"])
    parser.add_argument("--rival", nargs=2, type=Path, metavar=("DRRUN", "CLIENT"))
    options = parser.parse_args()
    with scratch_folder() as folder:
        rig = Rig(Perch(options.perch), folder, options.inputs, Choices())
        measure_programs(rig, [row for row in options.rows if row in SCALES])
        if "mariadb" in options.rows:
            measure_mariadb(rig, options.rival)


if __name__ == "__main__":
    run_script(main)
