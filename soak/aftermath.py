"""What must hold after perch was killed."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from random import Random

from scripts.processes import Failure
from soak.results import KillTally
from soak.subject import Subject

REMEDY_ATTEMPTS = 20
BUSY_THREAD = "may still return into perch's cache"
NO_RECORD = "cut off before its first record"


class Victim(Enum):
    FRONT = "front"
    CONTROLLER = "controller"
    BOTH = "both"


@contextmanager
def _tolerating(complaint: str) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        if complaint not in str(failure):
            raise


def _check_trace(subject: Subject, victim: Victim) -> None:
    """An early kill leaves no file, or no record in it."""
    if not subject.trace.exists() or subject.trace.stat().st_size == 0:
        return
    if victim == Victim.FRONT:
        subject.read_whole_trace()
    else:
        with _tolerating(NO_RECORD):
            subject.read_trace()


def _clean(subject: Subject) -> None:
    with _tolerating(BUSY_THREAD):
        subject.perch.run("clean", *subject.selection)


def _attach_again(subject: Subject) -> None:
    with subject.recording("--full", "-d", "5ms") as recorder:
        recorder.require_success()
    subject.read_whole_trace()


def _remove_leftovers(subject: Subject, random: Random, tally: KillTally) -> None:
    """perch keeps the cache while a thread is in a signal handler, and says to try again."""
    remedy = _attach_again if random.random() < 0.3 else _clean
    for attempt in range(REMEDY_ATTEMPTS):
        tally.retries += attempt > 0
        remedy(subject)
        if not subject.leftovers():
            return
        subject.server.check()


def check(subject: Subject, random: Random, victim: Victim, complaints: str,
          tally: KillTally) -> None:
    """Both of perch's processes have ended, and `complaints` is what they said."""
    subject.wait_until_untraced()
    subject.server.check()
    _check_trace(subject, victim)

    rescue_gave_up = victim == Victim.CONTROLLER and "perch clean" in complaints
    tally.retries += rescue_gave_up
    if victim == Victim.BOTH or rescue_gave_up:
        _remove_leftovers(subject, random, tally)
        subject.server.check()
    subject.require_released()
