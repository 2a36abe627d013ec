"""Derives a small overhead from larger ones, which stand out from the noise.

A slice is a whole recording, from a cold attachment to perch's exit, with fixed windows at a high
duty. It is like a long recording with the quiet time taken out. The work that it loses is a line in
the time that its windows are open: attaching and translating, plus so much for each second.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench.database import Database
from bench.estimates import Estimate, Line, mean
from bench.modes import duration, record_command
from bench.recordings import Recording
from bench.rig import Rig, progress
from bench.summary import Summary, table
from bench.windows import windows_of
from scripts.processes import Word, require

DUTIES = (0.05, 0.15, 0.3, 0.6)


@dataclass(frozen=True)
class Slice:
    """In seconds. A loss is the time that the native load would need to make up for it."""

    duty: float  # as asked for
    seconds: float
    in_windows: float
    throughput_loss: float
    cpu_loss: float  # going by the CPU time of a transaction: the server's, client's and perch's
    perch_cpu: float


def slice_command(rig: Rig, db: Database, window: float, duty: float, seconds: float) -> list[Word]:
    return record_command(rig, "--window", duration(window), "--every", duration(window / duty),
                          "-d", duration(seconds), "-p", db.server.pid)


def _slice(rig: Rig, db: Database, window: float, duty: float, seconds: float) -> Slice:
    with db.running():
        before = db.left_alone(seconds / 4)
        during = db.under(slice_command(rig, db, window, duty, seconds), seconds)
        after = db.left_alone(seconds / 4)
    native_rate = db.transactions.rate(before.span, after.span)
    require(native_rate, "MariaDB stood still between slices")
    load_cpus = (before.load_cpu + after.load_cpu) / (before.span.seconds + after.span.seconds)
    work = len(db.transactions.ending_in(during.span)) / native_rate
    return Slice(duty, during.span.seconds, sum(each.seconds for each in windows_of(rig.trace)),
                 during.span.seconds - work,
                 (during.load_cpu + during.perch_cpu) / load_cpus - work, during.perch_cpu)


def measure(rig: Rig, db: Database, window: float, rounds: int, seconds: float) -> Iterator[Slice]:
    dice = random.Random(1)
    for _ in range(rounds):
        for duty in dice.sample(DUTIES, len(DUTIES)):
            each = _slice(rig, db, window, duty, seconds)
            progress(f"duty {each.in_windows / each.seconds:.0%}: "
                     f"{each.throughput_loss / each.seconds:.1%} of the throughput")
            yield each


class CostModel:
    def __init__(self, slices: Sequence[Slice]) -> None:
        self._slices = slices
        self._throughput = Line([(each.in_windows, each.throughput_loss) for each in slices])
        self._cpu = Line([(each.in_windows, each.cpu_loss) for each in slices])
        self._perch_cpu = Line([(each.in_windows, each.perch_cpu) for each in slices])

    def cost(self, recording: Recording) -> Estimate:
        """The share of the throughput that is lost, by the worse of the two measures.

        Any CPU time that perch used beyond a slice's, as between windows, is added in full.
        """
        in_windows = sum(recording.windows)
        loss = max(self._throughput.at(in_windows), self._cpu.at(in_windows),
                   key=lambda each: each.mean)
        more_cpu = max(0, recording.perch_cpu - self._perch_cpu.at(in_windows).mean)
        more_loss = more_cpu / recording.load_cpus
        return loss.through(lambda each: (each + more_loss) / recording.seconds)

    def summarise(self, summary: Summary) -> None:
        lines, strays = [], []
        for duty in sorted({each.duty for each in self._slices}):
            own = [each for each in self._slices if each.duty == duty]
            stray = mean([(each.throughput_loss - self._throughput.at(each.in_windows).mean)
                          / each.seconds for each in own])
            lines.append((f"{mean([each.in_windows / each.seconds for each in own]).mean:.1%}",
                          str(len(own)),
                          f"{mean([each.throughput_loss / each.seconds for each in own]):.1%}",
                          f"{stray:.1%}",
                          f"{mean([each.cpu_loss / each.seconds for each in own]):.1%}"))
            if not stray.low <= 0 <= stray.high:
                strays.append(lines[-1][0])
        summary.say(table(("duty", "slices", "throughput lost", "off the line by",
                           "lost, going by CPU time"), *lines))
        summary.say("\n".join(
            f"{name}: {line.at(0):.3f} s for an attachment, and {line.slope:.3f} s for each second "
            "in windows." for name, line in (("Throughput lost", self._throughput),
                                             ("Going by CPU time", self._cpu),
                                             ("perch's CPU time", self._perch_cpu))))
        measure = "duties significantly off the line"
        if len(self._slices) < 2 * len(lines):
            summary.unmeasured(measure, "too few rounds")
        else:
            summary.expect(measure, "none", ", ".join(strays) or "none", not strays)
