"""MariaDB's throughput in modes that are always on, in turns with a native server.

perch attaches to the native server anew for each turn, with a cold cache. Each rival has a server
of its own, which stays warm and stands still between its turns.
"""

import statistics
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from bench import coverage
from bench.database import Database, database
from bench.estimates import Estimate, geometric_mean
from bench.modes import PERCH_MODES, available, duration, launcher, leaves_trace, perch_command
from bench.results import Samples
from bench.rig import Rig, progress
from bench.summary import table
from bench.windows import Span, windows_of
from scripts.processes import Word, require

LONGEST_WARM_TURN = 2.0  # seconds; what needs no translation is better measured in short turns
SAMPLED_SECONDS = 2.0


@dataclass(frozen=True)
class Turn:
    """Transactions a second."""

    mode: str
    native: float  # just before and after
    rate: float
    warm_rate: float  # for perch, without the first third of the turn


def _attach_command(rig: Rig, db: Database, mode: str, seconds: float) -> list[Word]:
    return perch_command(rig, mode, "-d", duration(seconds), "-p", db.server.pid)


def _perch_turn(rig: Rig, db: Database, mode: str, seconds: float) -> Turn:
    """All the work lost from perch's start to its end is charged to the window."""
    native_seconds = min(seconds / 2, LONGEST_WARM_TURN)
    with db.running():
        before = db.left_alone(native_seconds).span
        whole = db.under(_attach_command(rig, db, mode, seconds), seconds).span
        after = db.left_alone(native_seconds).span
    window = windows_of(rig.trace)[0] if leaves_trace(mode) else None
    rig.trace.unlink(missing_ok=True)
    rate = db.transactions.rate
    native = rate(before, after)
    lost = (native - rate(whole)) * whole.seconds
    # Of a window that no trace shows, this part is certain.
    warm = (Span(window.start + window.seconds / 3, window.end) if window
            else Span(whole.end - 2 * seconds / 3, whole.start + seconds))
    return Turn(mode, native, native - lost / (window.seconds if window else seconds), rate(warm))


def _rate(db: Database, seconds: float) -> float:
    with db.running():
        span = db.left_alone(seconds).span
    return db.transactions.rate(span)


def _rival_turn(native: Database, rival: Database, mode: str, seconds: float) -> Turn:
    before = _rate(native, seconds / 2)
    rate = _rate(rival, seconds)
    after = _rate(native, seconds / 2)
    return Turn(mode, (before + after) / 2, rate, rate)


def _coverages(rig: Rig, db: Database, modes: Sequence[str]) -> Iterator[coverage.Coverage]:
    for mode in modes:
        with db.running():
            messages = coverage.sample(rig, _attach_command(rig, db, mode, SAMPLED_SECONDS),
                                       [db.server.pid])
        yield (coverage.of_windows(rig, mode) if leaves_trace(mode)
               else coverage.of_run(rig, mode, SAMPLED_SECONDS, messages))


def measure(rig: Rig, wanted: Sequence[str], rounds: int, seconds: float) -> Samples:
    modes, omissions = available(wanted)
    yield from omissions
    if not modes:
        return
    with ExitStack() as stack:
        db = stack.enter_context(database())
        rivals = {mode: stack.enter_context(database(launcher(rig, mode)))
                  for mode in modes if mode not in PERCH_MODES}
        for _ in range(rounds):
            for mode in modes:
                turn = (_rival_turn(db, rivals[mode], mode, min(seconds, LONGEST_WARM_TURN))
                        if mode in rivals else _perch_turn(rig, db, mode, seconds))
                require(turn.native and turn.warm_rate, f"MariaDB stood still: {turn}")
                progress(f"{mode}: {turn.rate / turn.native:.3f} of {turn.native:.0f} a second, "
                         f"{turn.warm_rate / turn.native:.3f} when warm")
                yield turn
        if ours := [mode for mode in modes if mode in PERCH_MODES]:
            yield from coverage.if_wanted(rig, lambda: _coverages(rig, db, ours))


def shares(turns: Sequence[Turn]) -> dict[str, Estimate]:
    """Of the native throughput, by mode."""
    return {mode: geometric_mean([each.rate / each.native for each in turns if each.mode == mode])
            for mode in dict.fromkeys(each.mode for each in turns)}


def as_table(turns: Sequence[Turn]) -> str:
    lines = []
    for mode, share in shares(turns).items():
        own = [each for each in turns if each.mode == mode]
        lines.append((mode, str(len(own)), f"{statistics.median(each.native for each in own):.0f}",
                      f"{share:.3f}",
                      f"{geometric_mean([each.warm_rate / each.native for each in own]):.3f}"))
    return table(("oltp_read_only", "turns", "native, a second", "of native", "when warm"), *lines)
