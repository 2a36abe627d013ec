"""The controller's memory, in a short and in a long full trace."""

from dataclasses import dataclass

from bench import programs
from bench.meters import PeakMemory
from bench.modes import launcher
from bench.programs import PROGRAMS
from bench.results import Results, Samples
from bench.rig import Rig
from bench.summary import MIB, Summary

ROW = "controller"
SCALES = (0.25, 2)


@dataclass(frozen=True)
class Peak:
    trace_bytes: int
    peak_bytes: int


def measure(rig: Rig) -> Samples:
    """bzip2 has the most trace for the least code, and it is the same code at any scale."""
    for scale in SCALES:
        command = PROGRAMS["bzip2"](rig.inputs, scale * rig.choices.scale)
        memory = PeakMemory(rig.perch)
        programs.run([*launcher(rig, "full"), *command], rig.folder, memory)
        yield Peak(rig.trace.stat().st_size, memory.bytes)


def summarise(results: Results, summary: Summary) -> None:
    peaks = sorted(results.of(ROW, Peak), key=lambda each: each.trace_bytes)
    if len(peaks) > 1:
        short, long = peaks[0], peaks[-1]
        summary.same_memory(f"memory for {short.trace_bytes / MIB:.0f} MiB of trace, then for "
                            f"{long.trace_bytes / MIB:.0f}", short.peak_bytes, long.peak_bytes)
