"""Attachments in random modes, which end as they should."""

import time
from collections.abc import Iterator
from random import Random

from scripts.perch import Info
from scripts.processes import SLOWDOWN, require
from soak import growth, tree, watchdog
from soak.modes import KINDS, Mode, log_uniform, random_mode
from soak.results import Result, Tally
from soak.subject import Subject

LEAST_WINDOWS = 20
LONGEST_SECONDS = 10 * SLOWDOWN
MOST_EMPTY_TRACES = 20


def _record(subject: Subject, mode: Mode, seconds: float, by_signal: bool) -> Info:
    ending = [] if by_signal else ["-d", f"{max(1, round(seconds * 1000))}ms"]
    with subject.recording(*mode.options, *ending) as recorder:
        if by_signal:
            time.sleep(seconds)
            recorder.interrupt()
        recorder.require_success(seconds)
    subject.require_released()
    subject.server.check()
    info = subject.read_whole_trace()
    require(mode.period or info.lost == 0, f"a full trace lost data: {info}")
    return info


def _attach(subject: Subject, random: Random, kind: str, windows: float) -> Info:
    mode = random_mode(random, kind)
    if mode.period:
        seconds = min(mode.period * windows * random.uniform(0.1, 1.9), LONGEST_SECONDS)
    else:
        seconds = log_uniform(random, 0.005, 0.8) * SLOWDOWN
    return _record(subject, mode, seconds, by_signal=random.random() < 0.5)


def _schedule(result: Result, attachments: int, windows: int) -> Iterator[tuple[str, float]]:
    """The kind of each attachment, and about how many windows it should have."""
    usual_windows = max(LEAST_WINDOWS, 2 * windows / max(attachments, 1))  # half have none
    for number in range(attachments):
        yield KINDS[number % len(KINDS)], usual_windows
    for kind, tally in result.traces.items():
        while not tally.branches:
            yield kind, usual_windows * (1 + tally.empty_in_a_row)
    while result.windows < windows:
        yield "windows", max(usual_windows, 2 * (windows - result.windows))


def run(subject: Subject, random: Random, result: Result, attachments: int, windows: int) -> None:
    """Goes on until both goals are met, and every kind of trace has held branches."""
    elders = tree.family(subject.server.pid)  # a new worker grows by itself
    result.traces = {kind: Tally() for kind in KINDS}
    for kind, planned_windows in _schedule(result, attachments, windows):
        watchdog.feed()
        tally = result.traces[kind]
        with growth.tracking(elders, result.growth):
            tally.add(_attach(subject, random, kind, planned_windows))
        require(tally.empty_in_a_row < MOST_EMPTY_TRACES, f"nothing is recorded in mode: {kind}")
    growth.require_no_leak(result.growth, result.attachments)
