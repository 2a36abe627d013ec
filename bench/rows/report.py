"""The speed of `perch report` on one core, and how it scales to ten times the trace."""

import os
from dataclasses import dataclass
from pathlib import Path

from bench import programs
from bench.estimates import geometric_mean
from bench.modes import launcher
from bench.programs import PROGRAMS
from bench.results import Results, Samples
from bench.rig import Rig, progress
from bench.summary import KIB, MIB, Summary, table

ROW = "report"
USUAL_PROGRAMS = ["bzip2", "lua5.4", "sqlite3"]
SCALES = (0.024, 0.24)
LEAST_MILLIONS = 100


@dataclass(frozen=True)
class Reading:
    """Each list has the short trace's figure, then the long one's."""

    program: str
    branches: list[int]
    seconds: list[float]
    peak_bytes: list[int]


def _record(rig: Rig, program: str, scale: float) -> Path:
    command = PROGRAMS[program](rig.inputs, scale * rig.choices.scale)
    programs.run([*launcher(rig, "full"), *command], rig.folder)
    return rig.trace.replace(rig.folder / f"{scale}.trace")


def _report(rig: Rig, trace: Path) -> tuple[float, int]:
    """A child of this process would inherit its peak memory, so `time` stands in between."""
    peak = rig.folder / "peak"
    run = programs.run(["taskset", "--cpu-list", max(os.sched_getaffinity(0)),
                        "/usr/bin/time", "--format=%M", f"--output={peak}",
                        rig.perch.path, "report", trace], rig.folder)
    return run.seconds, int(peak.read_text()) * KIB


def measure(rig: Rig) -> Samples:
    for program in rig.choices.programs or USUAL_PROGRAMS:
        traces = [_record(rig, program, scale) for scale in SCALES]
        branches = [rig.perch.info(trace).branches for trace in traces]
        for _ in range(rig.rounds(5, 3)):
            seconds, peaks = zip(*(_report(rig, trace) for trace in traces))
            progress(f"{program}: {branches[1] / seconds[1] / 1e6:.0f} million branches a second")
            yield Reading(program, branches, list(seconds), list(peaks))


def summarise(results: Results, summary: Summary) -> None:
    readings, lines = results.of(ROW, Reading), []
    for program in dict.fromkeys(each.program for each in readings):
        own = [each for each in readings if each.program == program]
        speed = geometric_mean([each.branches[1] / each.seconds[1] / 1e6 for each in own])
        # The long trace has only about ten times the branches.
        growth = geometric_mean([10 * each.seconds[1] / each.seconds[0]
                                 * each.branches[0] / each.branches[1] for each in own])
        short_peak, long_peak = (max(each.peak_bytes[length] for each in own) for length in (0, 1))
        lines.append((program, ", ".join(f"{count / 1e6:.0f}" for count in own[0].branches),
                      ", ".join(f"{each:.2f}" for each in own[0].seconds),
                      f"{short_peak / MIB:.1f}, {long_peak / MIB:.1f}"))
        summary.at_least(f"{program}, million branches a second", LEAST_MILLIONS, speed, ".0f")
        summary.at_most(f"{program}, time for ten times the branches", 10, growth, ".1f")
        summary.same_memory(f"{program}, memory for the long trace", short_peak, long_peak)
    if lines:
        summary.say(table(("short, long", "million branches", "seconds", "peak MiB"), *lines))
