"""MariaDB's latency in the first window of an attachment, against that in later ones."""

from collections.abc import Iterator
from dataclasses import dataclass

from bench import coverage
from bench.database import Database, database, microseconds
from bench.estimates import Estimate, p99, p99_ratio
from bench.modes import duration
from bench.results import Results, Samples
from bench.rig import Rig, progress
from bench.summary import Summary, table
from bench.windows import Span, windows_of
from scripts.processes import Word, require

ROW = "first-window"
WINDOW_SECONDS = 0.025
PERIOD_SECONDS = 0.06
PERIODS = 8
LATER_WINDOWS = 3  # the last ones
NATIVE_SECONDS = 0.05
LEAST_ATTACHMENTS = 100
MOST_RATIO = 2
SAMPLED_ATTACHMENTS = 5


@dataclass(frozen=True)
class Attachment:
    """The microseconds of each transaction that was under way in a window."""

    is_cold: bool  # else perch has the list of hot code that an earlier attachment left
    native: list[int]
    first: list[int]
    later: list[int]


def _name(is_cold: bool) -> str:
    return "cold" if is_cold else "with a hot list"


def _command(rig: Rig, db: Database, is_cold: bool) -> list[Word]:
    return rig.perch.record_command(
        rig.trace, *["--cold"] * is_cold, "--window", duration(WINDOW_SECONDS), "--every",
        duration(PERIOD_SECONDS), "-d", duration(PERIODS * PERIOD_SECONDS), "-p", db.server.pid)


def _attach(rig: Rig, db: Database, is_cold: bool) -> Attachment:
    def latencies(*spans: Span) -> list[int]:
        return microseconds(list({each for span in spans
                                  for each in db.transactions.touching(span)}))

    native = db.left_alone(NATIVE_SECONDS).span
    db.under(_command(rig, db, is_cold), 0)
    first, *others = windows_of(rig.trace)
    require(others, "an attachment had only one window")
    db.left_alone(WINDOW_SECONDS)  # for the last transactions to end
    db.transactions.update()
    return Attachment(is_cold, latencies(native), latencies(first),
                      latencies(*others[-LATER_WINDOWS:]))


def _coverages(rig: Rig, db: Database) -> Iterator[coverage.Coverage]:
    for is_cold in (True, False):
        parts = []
        for _ in range(min(SAMPLED_ATTACHMENTS, rig.choices.attachments)):
            with db.running():
                coverage.sample(rig, _command(rig, db, is_cold), [db.server.pid], 10_000)
            parts.append(coverage.of_windows(rig, f"first, {_name(is_cold)}", slice(1)))
        yield coverage.pooled(parts)


def measure(rig: Rig) -> Samples:
    with database() as db:
        with db.running():
            _attach(rig, db, is_cold=False)  # leaves the list
            for number in range(rig.choices.attachments):
                if number % 10 == 0:
                    progress(f"attachment {number + 1} of {rig.choices.attachments}")
                # Both are made before either is saved, which takes time from the load.
                yield from [_attach(rig, db, is_cold) for is_cold in (True, False)]
        yield from coverage.if_wanted(rig, lambda: _coverages(rig, db))


def summarise(results: Results, summary: Summary) -> None:
    lines, counts = [], []
    for is_cold in (True, False):
        if own := [each for each in results.of(ROW, Attachment) if each.is_cold == is_cold]:
            pools = zip(*((each.native, each.first, each.later) for each in own))
            lines.append((_name(is_cold), *(f"{p99(pool) / 1000:.2f} of {sum(map(len, pool))}"
                                            for pool in pools)))
            counts.append(len(own))
            summary.at_most(f"p99, first window over later, {_name(is_cold)}", MOST_RATIO,
                            p99_ratio([(each.first, each.later) for each in own]))
    if lines:
        summary.say(table(("p99 in ms, of so many transactions", "native", "first window",
                           "later windows"), *lines))
        summary.at_least("attachments", LEAST_ATTACHMENTS, Estimate(min(counts)), ".0f")
    coverage.summarise(results, ROW, summary)
