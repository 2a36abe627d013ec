"""SIGKILL for the front, the controller or both, at random moments."""

import itertools
import time
from random import Random

from scripts.processes import Failure, require
from soak import aftermath, watchdog
from soak.aftermath import Victim
from soak.modes import KINDS, log_uniform, random_mode
from soak.recorder import Recorder
from soak.results import KillTally, Result
from soak.stopwatch import Stopwatch
from soak.subject import Subject


def _await_moment(recorder: Recorder, random: Random) -> None:
    """Most moments fall in the recording, and some in attaching or detaching."""
    stage = random.choice(["attaching", "recording", "recording", "detaching"])
    time.sleep(log_uniform(random, 0.0002, 0.02) if stage == "attaching"
               else random.uniform(0.02, 0.4))
    if recorder.has_ended():
        raise Failure(f"perch ended before it was killed: {recorder.wait()}")
    if stage == "detaching":
        recorder.interrupt()
        time.sleep(log_uniform(random, 0.0001, 0.005))


def _strike(recorder: Recorder, random: Random, victim: Victim) -> None:
    blows = {Victim.FRONT: [recorder.kill_front], Victim.CONTROLLER: [recorder.kill_controller],
             Victim.BOTH: random.sample([recorder.kill_front, recorder.kill_controller], 2)}
    for blow in blows[victim]:
        blow()


def _kill(subject: Subject, random: Random, victim: Victim, tally: KillTally) -> None:
    with subject.recording(*random_mode(random, random.choice(KINDS)).options) as recorder:
        _await_moment(recorder, random)
        stopwatch = Stopwatch(subject.server.pid)
        _strike(recorder, random, victim)
        times = stopwatch.measure(recorder.has_ended)
        status, complaints = recorder.wait()
    tally.kills += 1
    require(status != 1 or "controller died" in complaints, f"perch failed:\n{complaints}")
    aftermath.check(subject, random, victim, complaints, tally)
    if times and victim != Victim.BOTH:
        tally.add_rescue(*times)


def _harm_done(subject: Subject) -> Failure | None:
    try:
        subject.server.check()
    except Failure as harm:
        return harm
    return None


def run(subject: Subject, random: Random, result: Result, kills: int) -> None:
    """Where signal handlers read the PC, the controller's death may harm the server."""
    for victim in itertools.islice(itertools.cycle(Victim), kills):
        watchdog.feed()
        tally = result.kills.setdefault(victim.value, KillTally())
        try:
            _kill(subject, Random(random.random()), victim, tally)
        except Failure as failure:
            may_do_harm = subject.species.handlers_read_pc and victim != Victim.FRONT
            if not may_do_harm or not (harm := _harm_done(subject)):
                raise Failure(f"after killing {victim.value}: {failure}") from failure
            tally.harms.append(str(harm))
            subject.replace(harm)
