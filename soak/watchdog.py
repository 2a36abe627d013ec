"""Turns a hang into a failure, also where a wait has no time limit of its own."""

import signal
from types import FrameType

from scripts.processes import HANG_SECONDS, Failure

LIMIT_SECONDS = 3 * HANG_SECONDS


def _bark(number: int, frame: FrameType | None) -> None:
    raise Failure(f"nothing has moved for {LIMIT_SECONDS} s")


def feed() -> None:
    signal.signal(signal.SIGALRM, _bark)
    signal.alarm(LIMIT_SECONDS)


def stop() -> None:
    signal.alarm(0)
