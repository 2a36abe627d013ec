"""What shadow memory and its tools cost six programs, beside Valgrind's Memcheck."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import coverage, programs
from bench.estimates import geometric_mean
from bench.meters import PeakOfFamily
from bench.modes import NATIVE
from bench.programs import PROGRAMS, Command
from bench.results import Problem, Results, Samples
from bench.rig import Rig, progress
from bench.summary import MIB, Summary, table
from scripts import memcheck
from scripts.processes import Word, output_of, require

ROW = "memory"
ROOT = Path(__file__).resolve().parents[2]
PERCH_WAYS = ["shadow", "sharing", "memcheck"]
WAYS = [NATIVE, *PERCH_WAYS, "valgrind"]


@dataclass(frozen=True)
class Round:
    """One program in each way."""

    program: str
    seconds: dict[str, float]
    peak_bytes: dict[str, int]


def _launchers(rig: Rig) -> dict[str, list[Word]]:
    empty = rig.folder / "touch_shadow.so"
    output_of("gcc", "-O2", "-shared", "-fPIC", f"-I{ROOT / 'include'}", "-Wl,-z,now",
              ROOT / "examples/touch_shadow.c", "-o", empty)
    run: list[Word] = [rig.perch.path, "run", "--cold", "-o", rig.folder / "told", "-t"]
    return {NATIVE: [], "shadow": [*run, empty, "--"], "sharing": [*run, "sharing", "--"],
            "memcheck": memcheck.perch_command(rig.perch.path, rig.folder / "ours", "--cold", "--"),
            "valgrind": memcheck.valgrind_command(rig.folder / "theirs")}


def _round(rig: Rig, name: str, command: Command, launchers: dict[str, list[Word]]) -> Samples:
    peaks = {way: PeakOfFamily() for way in WAYS}
    runs = {way: programs.run([*launchers[way], *command], rig.folder, peaks[way]) for way in WAYS}
    require(len({run.output_digest for run in runs.values()}) == 1, f"{name}: the outputs differ")
    for way in PERCH_WAYS:
        coverage.require_whole(runs[way].messages)
    for finding in memcheck.beyond(memcheck.found_by_perch(rig.folder / "ours"),
                                   memcheck.found_by_valgrind(rig.folder / "theirs")):
        yield Problem(f"{name}: Valgrind does not report {finding}")
    progress(f"{name}: " + ", ".join(f"{way} {run.seconds:.1f} s" for way, run in runs.items()))
    yield Round(name, {way: run.seconds for way, run in runs.items()},
                {way: peak.bytes for way, peak in peaks.items()})


def measure(rig: Rig) -> Samples:
    launchers = _launchers(rig)
    for _ in range(rig.slow_rounds(2, 1)):
        for name in rig.choices.programs or PROGRAMS:
            yield from _round(rig, name, PROGRAMS[name](rig.inputs, rig.choices.scale), launchers)


def _by_program(rounds: Sequence[Round]) -> dict[str, list[Round]]:
    return {name: [each for each in rounds if each.program == name]
            for name in dict.fromkeys(each.program for each in rounds)}


def summarise(results: Results, summary: Summary) -> None:
    groups = _by_program(results.of(ROW, Round))
    if not groups:
        return

    def ratios(way: str, baseline: str) -> list[list[float]]:
        return [[each.seconds[way] / each.seconds[baseline] for each in group]
                for group in groups.values()]

    columns = [ratios(way, NATIVE) for way in WAYS[1:]]
    summary.say(table(
        ("time over native", *WAYS[1:], "memcheck MiB", "valgrind MiB"),
        *((name, *(f"{geometric_mean(column[row]):.2f}" for column in columns),
           *(f"{statistics.fmean(each.peak_bytes[way] for each in group) / MIB:.0f}"
             for way in WAYS[-2:]))
          for row, (name, group) in enumerate(groups.items())),
        ("geometric mean", *(f"{geometric_mean(*column):.2f}" for column in columns), "", "")))
    summary.at_most("empty shadow tool over native", 2, geometric_mean(*columns[0]))
    summary.at_most("sharing over native", 5, geometric_mean(*columns[1]))
    summary.at_least("Valgrind's time over memcheck's", 2,
                     geometric_mean(*ratios("valgrind", "memcheck")))
    summary.at_most("memcheck's memory over Valgrind's", 1, geometric_mean(
        *([each.peak_bytes["memcheck"] / each.peak_bytes["valgrind"] for each in group]
          for group in groups.values())))
