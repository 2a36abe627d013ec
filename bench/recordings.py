"""Records MariaDB within a budget, and measures directly what that does to its transactions."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from bench.database import Database, Transactions, microseconds
from bench.estimates import Estimate, difference, mean, p99, p99_ratio
from bench.modes import duration, record_command
from bench.overlap import Profile, overlap, profile
from bench.rig import Rig, progress
from bench.windows import Span, windows_of
from scripts.processes import require

BLOCKS = 24  # of a recording; the native stretches on its sides have 4 each, of the same length
NATIVE_BLOCKS = 4
# A window's cost reaches beyond its edges: perch packs and writes, and the CPU's caches refill.
SECONDS_BEFORE_WINDOW = 0.01
SECONDS_AFTER_WINDOW = 0.05
NEIGHBOURHOOD_SECONDS = 1.0


@dataclass(frozen=True)
class Recording:
    """Times are seconds, and latencies microseconds."""

    budget_percent: float
    duration: float  # as asked for
    seconds: float  # from perch's start to its exit
    windows: list[float]
    perch_cpu: float
    load_cpus: float  # how many CPUs the server and its client keep busy natively
    rates: list[float]  # transactions a second, by block
    native_rates: list[float]
    losses: list[float]  # around each window, and at the start and the end
    p99: int
    native_p99: int
    p99_ratio: list[float]  # over the recording's undisturbed transactions; then its interval
    overlap: float
    lost: int
    gaps: dict[str, int]
    is_apart: bool = False

    @property
    def duty(self) -> float:
        return sum(self.windows) / self.seconds

    @property
    def window(self) -> float:
        return statistics.fmean(self.windows)

    @property
    def perch_cpu_share(self) -> float:
        return self.perch_cpu / (self.load_cpus * self.seconds)

    @property
    def direct_loss(self) -> Estimate:
        native = statistics.fmean(self.native_rates)
        return difference(self.native_rates, self.rates).through(lambda rate: rate / native)

    @property
    def local_loss(self) -> Estimate:
        return mean(self.losses).through(lambda each: each * len(self.losses) / self.seconds)

    @property
    def latency_rise(self) -> Estimate:
        ratio, low, high = self.p99_ratio
        return Estimate(ratio - 1, (low - 1, high - 1))


def _blocks(span: Span, count: int) -> list[Span]:
    edges = [span.start + span.seconds * number / count for number in range(count + 1)]
    return [Span(start, end) for start, end in pairwise(edges)]


def _disturbed(command: Span, windows: Sequence[Span], seconds: float) -> list[Span]:
    """Where perch is at work: before the first window, in each, and after the recording."""
    work = [Span(command.start, windows[0].start), *windows,
            Span(min(windows[0].start + seconds, command.end), command.end)]
    merged: list[Span] = []
    for span in sorted(work, key=lambda each: each.start):
        start, end = span.start - SECONDS_BEFORE_WINDOW, span.end + SECONDS_AFTER_WINDOW
        if merged and start <= merged[-1].end + SECONDS_AFTER_WINDOW:
            last = merged.pop()
            start, end = last.start, max(last.end, end)
        merged.append(Span(start, end))
    return merged


def _losses(transactions: Transactions, disturbed: Sequence[Span], whole: Span) -> list[float]:
    """The seconds of work that each stretch lacks, going by the quiet time on its two sides."""
    ends = [whole.start, *(span.end for span in disturbed)]
    starts = [*(span.start for span in disturbed[1:]), whole.end]
    losses = []
    for span, last_end, next_start in zip(disturbed, ends, starts):
        quiet = transactions.rate(
            Span(max(last_end, span.start - NEIGHBOURHOOD_SECONDS), span.start),
            Span(span.end, min(next_start, span.end + NEIGHBOURHOOD_SECONDS)))
        require(quiet, "MariaDB stood still between windows")
        losses.append(span.seconds * (1 - transactions.rate(span) / quiet))
    return losses


def _p99_ratio(transactions: Transactions, blocks: Sequence[Span],
               disturbed: Sequence[Span]) -> Estimate:
    touched = {each for span in disturbed for each in transactions.touching(span)}
    groups = [transactions.ending_in(block) for block in blocks]
    return p99_ratio([(microseconds(group), microseconds([each for each in group
                                                          if each not in touched]))
                      for group in groups])


def record(rig: Rig, db: Database, percent: float, seconds: float, full: Profile) -> Recording:
    progress(f"recording for {seconds:g} s within {percent:g}%")
    command = record_command(rig, "--budget", f"{percent:g}%", "-d", duration(seconds),
                             "-p", db.server.pid)
    native_seconds = seconds * NATIVE_BLOCKS / BLOCKS
    with db.running():
        before = db.left_alone(native_seconds)
        during = db.under(command, seconds)
        after = db.left_alone(native_seconds)

    windows, info, log = windows_of(rig.trace), rig.perch.info(rig.trace), db.transactions
    require(windows and info.complete, f"the trace is unsound: {info}")
    disturbed = _disturbed(during.span, windows, seconds)
    blocks = _blocks(during.span, BLOCKS)
    native_blocks = _blocks(before.span, NATIVE_BLOCKS) + _blocks(after.span, NATIVE_BLOCKS)
    ratio = _p99_ratio(log, blocks, disturbed)
    return Recording(
        percent, seconds, during.span.seconds, [window.seconds for window in windows],
        perch_cpu=max(during.perch_cpu, info.recorder_cpu_us / 1e6),
        load_cpus=(before.load_cpu + after.load_cpu) / (before.span.seconds + after.span.seconds),
        rates=[log.rate(block) for block in blocks],
        native_rates=[log.rate(block) for block in native_blocks],
        losses=_losses(log, disturbed, Span(before.span.start, after.span.end)),
        p99=p99([microseconds(log.ending_in(during.span))]),
        native_p99=p99(microseconds(log.ending_in(block)) for block in native_blocks),
        p99_ratio=[ratio.mean, ratio.low, ratio.high],
        overlap=overlap(profile(rig), full), lost=info.lost, gaps=info.gaps)
