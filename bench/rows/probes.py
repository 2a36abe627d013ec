"""What a hit of a probe costs its thread, beside the same script under bpftrace's uprobes."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from bench.estimates import Estimate, difference
from bench.programs import WORKLOADS
from bench.results import Omission, Results, Samples
from bench.rig import Rig
from bench.summary import Summary, table
from scripts.processes import Word, output_of, require

ROW = "probes"
HITS = 30_000_000
UPROBE_HITS = 200_000
ONCE = "hit-once"
AFTERWARDS = "after hit-once"
FIRST_HITS = 256


@dataclass(frozen=True)
class Case:
    script: str  # of the program P
    most_ns: float | None
    counted: float  # the share of hits that its maps add up to


CASES = {
    "inline counter": Case("uprobe:P:hit { @n = count(); }", 3, 1),
    "condition and map": Case("many = uprobe:P:hit /arg1 < 8/ { @m[arg1] = count(); }", 25, 1),
    "the same, interpreted": Case("uprobe:P:hit /arg1 + 1 < 9/ { @m[arg1] = count(); }", None, 1),
    "timed call": Case("uprobe:P:hit { @start[tid] = nsecs; } uretprobe:P:hit { "
                       "@times = hist(nsecs - @start[tid]); delete(@start[tid]); }", None, 0),
    "entry and return": Case("uprobe:P:hit { @s = sum(1); } uretprobe:P:hit { @r = sum(1); }",
                             50, 2),
}


@dataclass(frozen=True)
class Timing:
    case: str
    way: str  # native, perch or uprobe
    ns: float


def _times(shown: str, hits: float = 0) -> list[float]:
    counted = sum(map(int, re.findall(r"(?m)^@\S*: (\d+)", shown)))
    require(counted == hits, f"{counted} hits were counted, not {hits}:\n{shown}")
    return [float(time) for time in re.findall(r"ns: (\S+)", shown)]


def _under_perch(rig: Rig, script: str, *command: Word) -> str:
    shown = output_of("sh", "-c", 'exec "$@" 2>&1', "sh", rig.perch.path, "probe", "-e", script,
                      "--", *command)
    require("natively, with patches" in shown, f"the probes were not patched in:\n{shown}")
    return shown


def _under_bpftrace(script: str, *command: Word) -> str:
    """It needs tracefs, which it gets in a namespace of its own."""
    return output_of("unshare", "-m", "sh", "-c",
                     'mount -t debugfs none /sys/kernel/debug; exec "$@"', "sh", "bpftrace", "-q",
                     "-e", script, "-c", " ".join(map(str, command)))


def _round(rig: Rig, program: Path) -> Samples:
    for name, case in CASES.items():
        script = case.script.replace(":P:", f":{program}:")
        yield Timing(name, "native", *_times(output_of(program, "loop", HITS)))
        yield Timing(name, "perch", *_times(_under_perch(rig, script, program, "loop", HITS),
                                            case.counted * (HITS + 1000)))
        if shutil.which("bpftrace"):
            unnamed = script.removeprefix("many = ")
            yield Timing(name, "uprobe",
                         *_times(_under_bpftrace(unnamed, program, "loop", UPROBE_HITS),
                                 case.counted * (UPROBE_HITS + 1000)))
    once = " ".join(f"once uprobe:{program}:once_{number >> 6}{number >> 4 & 3}{number >> 2 & 3}"
                    f"{number & 3} {{ @n = count(); }}" for number in range(FIRST_HITS))
    for way, shown, hits in (("native", output_of(program, "first"), 0),
                             ("perch", _under_perch(rig, once, program, "first"), FIRST_HITS)):
        first, later = _times(shown, hits)
        yield Timing(ONCE, way, first)
        yield Timing(AFTERWARDS, way, later)


def measure(rig: Rig) -> Samples:
    program = rig.folder / "hits"
    output_of("gcc", "-O2", WORKLOADS / "hits.c", "-o", program)
    if not shutil.which("bpftrace"):
        yield Omission("uprobes, since there is no bpftrace")
    for _ in range(rig.rounds(10, 5)):
        yield from _round(rig, program)


def summarise(results: Results, summary: Summary) -> None:
    def added(case: str, way: str) -> Estimate | None:
        own, native = ([each.ns for each in results.of(ROW, Timing)
                        if (each.case, each.way) == (case, wanted)] for wanted in (way, "native"))
        return difference(own, native) if own else None

    goals = {name: case.most_ns for name, case in CASES.items()} | {ONCE: 200, AFTERWARDS: 0.1}
    lines = [(case, added(case, "perch"), added(case, "uprobe")) for case in goals]
    summary.say(table(("ns a hit", "perch", "uprobe"),
                      *((case, *(f"{each:.1f}" if each else "-" for each in figures))
                        for case, *figures in lines)))
    for case, figure, _ in lines:
        if figure and (goal := goals[case]):
            summary.at_most(f"{case}, ns", goal, figure, ".1f")
