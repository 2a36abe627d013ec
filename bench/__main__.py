"""Measures perch against its goals, in turns with native runs and with its rivals."""

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from subprocess import TimeoutExpired
from typing import Protocol

from bench.modes import MODES
from bench.programs import PROGRAMS
from bench.results import Omission, Problem, Results, Samples
from bench.rig import Choices, Rig, progress
from bench.rows import (accuracy, budget, contention, controller, first_window, jit, mariadb,
                        memory, optimize, page, probes, reduction, report, suite, threads, workers)
from bench.summary import Summary
from scripts.perch import Perch
from scripts.processes import Failure, require, run_script, scratch_folder


class Row(Protocol):
    """A module of bench.rows."""

    ROW: str

    def measure(self, rig: Rig) -> Samples: ...

    def summarise(self, results: Results, summary: Summary) -> None: ...


ALL_ROWS: list[Row] = [suite, mariadb, budget, reduction, accuracy, first_window, workers, threads,
                       report, controller, page, probes, memory, contention, jit, optimize]
ROWS = {row.ROW: row for row in ALL_ROWS}

EXAMPLES = """\
examples:
  make bench ARGS=--quick
  make bench ARGS='suite --programs lua5.4 --modes base --rounds 2 --scale 0.3 --timing-only'
  make bench ARGS='mariadb --modes base --rounds 3 --seconds 3 --timing-only'

DynamoRIO takes part if DYNAMORIO_HOME names a build of it. Intervals have 95% confidence.
The exit status is 1 if something could not be measured soundly, but not for a missed goal."""


def some_of(names: list[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in set(text.split(",")) - set(names):
            raise argparse.ArgumentTypeError(f"there is no {name}; choose from {', '.join(names)}")
        return list(dict.fromkeys(text.split(",")))
    return parse


def parse_options() -> argparse.Namespace:
    rows = "".join(f"  {name:14}{row.__doc__}\n" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__,
                                     epilog=f"rows:\n{rows}\n{EXAMPLES}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("rows", nargs="*", type=some_of(list(ROWS)), metavar="ROW", help="default: all")
    add("--perch", type=Path, default=Path("build/perch"), help="the executable")
    add("--quick", action="store_true", help="fewer rounds: an hour in all, not two")
    add("--programs", type=some_of(list(PROGRAMS)), metavar="A,B",
        help=f"for suite, report, memory and optimize: {', '.join(PROGRAMS)}")
    add("--modes", type=some_of(MODES), metavar="A,B",
        help=f"for suite and mariadb: {', '.join(MODES)}")
    add("--rounds", type=int, help="of each row")
    add("--slow-rounds", type=int, metavar="ROUNDS",
        help="of Valgrind and DynamoRIO's tracers in suite, and of budget's long recording")
    add("--seconds", type=float, help="of each recording of a running process")
    add("--scale", type=float, default=1, help="of each program's work (default: 1)")
    add("--attachments", type=int, default=100, help="for first-window (default: 100)")
    add("--timing-only", action="store_true",
        help="neither sample the target nor read the suite's traces")
    add("--inputs", type=Path, metavar="FOLDER", help="keep the generated inputs here")
    add("--json", type=Path, metavar="FILE",
        help="save results here as they come; the file's other rows stay")
    add("--append", action="store_true", help="add to the file's samples of these rows")
    add("--merge", type=Path, action="append", default=[], metavar="FILE",
        help="add the samples of another such file, and measure nothing")
    add("--show", action="store_true", help="measure nothing, and show what was saved")
    add("--plot", type=Path, metavar="FILE", help="write accuracy against overhead here, as SVG")
    options = parser.parse_intermixed_args()
    for name in ("rounds", "slow_rounds", "seconds", "scale", "attachments"):
        if (value := getattr(options, name)) is not None and not value > 0:
            parser.error(f"--{name.replace('_', '-')} must be above 0")
    options.rows = [name for name in ROWS
                    if not options.rows or any(name in names for names in options.rows)]
    return options


def measure(row: Row, rig: Rig, results: Results) -> None:
    """A row that fails keeps what it has, and does not stop the others."""
    progress(f"== {row.ROW}")
    start = time.monotonic()
    try:
        for sample in row.measure(rig):
            results.add(row.ROW, sample)
    except (Failure, TimeoutExpired) as failure:
        results.add(row.ROW, Problem(str(failure)))
    progress(f"{row.ROW} took {time.monotonic() - start:.0f} s")


def measure_all(options: argparse.Namespace, results: Results) -> None:
    require(options.perch.exists(), f"there is no {options.perch}; build it, or use --perch")
    with scratch_folder() as folder:
        os.environ["XDG_CACHE_HOME"] = str(folder)
        inputs = (options.inputs or folder).resolve()
        inputs.mkdir(parents=True, exist_ok=True)
        choices = Choices(**{each.name: getattr(options, each.name) for each in fields(Choices)})
        rig = Rig(Perch(options.perch.resolve()), folder, inputs, choices)
        for name in options.rows:
            if not options.append:
                results.forget(name)
            measure(ROWS[name], rig, results)


def show(row: Row, results: Results) -> None:
    summary = Summary()
    for omission in dict.fromkeys(results.of(row.ROW, Omission)):
        summary.say(omission.text)
    for problem in results.of(row.ROW, Problem):
        summary.say(f"FAILED: {problem.text}")
    row.summarise(results, summary)
    results.conclude(row.ROW, summary)
    print(f"\n== {row.ROW}: {row.__doc__}\n\n{summary}")


def main() -> None:
    options = parse_options()
    results = Results(options.json)
    for path in options.merge:
        results.merge(path)
    if not options.show and not options.merge:
        measure_all(options, results)
    shown = [name for name in options.rows if name in results]
    require(shown, "there are no results to show; name their file with --json")
    for name in shown:
        show(ROWS[name], results)
    if options.plot and accuracy.plot(results, options.plot):
        print(f"\nThe plot of accuracy against overhead is {options.plot}.")
    failed = [name for name in shown if results.of(name, Problem)]
    require(not failed, f"something went wrong in {', '.join(failed)}")


if __name__ == "__main__":
    run_script(main)
