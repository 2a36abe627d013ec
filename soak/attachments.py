"""Attachments in random modes, which end as they should."""

import itertools
import time
from random import Random

from scripts.perch import Info
from scripts.processes import require
from soak import growth, watchdog
from soak.modes import KINDS, Mode, log_uniform, random_mode
from soak.results import Result, Tally
from soak.subject import Subject

LONGEST_SECONDS = 10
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


def _attach(subject: Subject, random: Random, kind: str, usual_windows: float) -> Info:
    mode = random_mode(random, kind)
    if mode.period:
        seconds = min(mode.period * usual_windows * random.uniform(0.1, 1.9), LONGEST_SECONDS)
    else:
        seconds = log_uniform(random, 0.005, 0.8)
    return _record(subject, mode, seconds, by_signal=random.random() < 0.5)


def run(subject: Subject, random: Random, result: Result, attachments: int, windows: int) -> None:
    """Goes on until both goals are met, and every kind of trace has held branches."""
    usual_windows = max(20, 2 * windows / max(attachments, 1))  # every other mode has windows
    result.traces = {kind: Tally() for kind in KINDS}
    for kind, tally in itertools.cycle(result.traces.items()):
        watchdog.feed()
        with growth.tracking(subject.server.pid, result.growth):
            tally.add(_attach(subject, random, kind, usual_windows))
        require(tally.empty_in_a_row < MOST_EMPTY_TRACES, f"nothing is recorded in mode: {kind}")
        if (result.attachments >= attachments and result.windows >= windows
                and all(tally.branches for tally in result.traces.values())):
            break
    growth.require_no_leak(result.growth, result.attachments)
