"""What must hold after perch was killed."""

from enum import Enum
from random import Random

from scripts.processes import Failure, require
from soak.results import KillTally
from soak.subject import Subject

REMEDY_ATTEMPTS = 20
BUSY_THREAD = "may still return into perch's cache"


class Victim(Enum):
    FRONT = "front"
    CONTROLLER = "controller"
    BOTH = "both"


def _clean(subject: Subject) -> None:
    try:
        subject.perch.run("clean", *subject.selection)
    except Failure as failure:
        if BUSY_THREAD not in str(failure):
            raise


def _attach_again(subject: Subject) -> None:
    with subject.recording("--full", "-d", "5ms") as recorder:
        recorder.require_success()
    subject.read_whole_trace()


def _remove_leftovers(subject: Subject, random: Random, tally: KillTally) -> None:
    """perch keeps the cache while a thread is in a signal handler, and says to try again."""
    remedy = random.choice([_clean, _attach_again])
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
    if subject.trace.exists() and subject.trace.stat().st_size > 0:
        info = subject.read_trace()
        require(info.complete or victim != Victim.FRONT, "the controller left the trace unfinished")

    rescue_gave_up = victim == Victim.CONTROLLER and "perch clean" in complaints
    tally.retries += rescue_gave_up
    if victim == Victim.BOTH or rescue_gave_up:
        _remove_leftovers(subject, random, tally)
        subject.server.check()
    subject.require_released()
