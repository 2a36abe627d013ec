"""SIGKILL before each step of attaching and of detaching, through tests/soak/kill_at_step.c."""

import itertools
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from random import Random

from scripts.processes import require
from soak import aftermath, watchdog
from soak.aftermath import Victim
from soak.recorder import Recorder
from soak.results import KillTally, Result
from soak.subject import Subject

SECONDS_TO_ENTER = 0.02
# The number of steps varies with what the server is doing, so one miss is not the end.
MISSES_TO_END = 3


@dataclass(frozen=True)
class Sweep:
    subject: Subject
    killer: Path
    stage: str
    victim: Victim

    def _environment(self, step: int) -> tuple[str, ...]:
        return ("env", f"LD_PRELOAD={self.killer}", f"KILL_AT_STEP={step}",
                *(["KILL_IN_DETACH=1"] if self.stage == "detach" else []),
                *(["KILL_FRONT_TOO=1"] if self.victim == Victim.BOTH else []))

    def _ask_to_detach(self, recorder: Recorder) -> None:
        self.subject.wait_until_attached(recorder)
        if not recorder.has_ended():
            time.sleep(SECONDS_TO_ENTER)
        recorder.interrupt()

    def _kill_at(self, step: int, random: Random, tally: KillTally) -> bool:
        """False if perch finished in fewer steps."""
        with self.subject.recording("--full", prefix=self._environment(step)) as recorder:
            self._ask_to_detach(recorder)
            status, complaints = recorder.wait()
        if status == 0:
            self.subject.require_released()
            return False
        require(status == -signal.SIGKILL if self.victim == Victim.BOTH
                else "controller died (Killed)" in complaints,
                f"perch exited with {status}:\n{complaints}")
        tally.kills += 1
        aftermath.check(self.subject, random, self.victim, complaints, tally)
        return True

    def run(self, random: Random, stride: int) -> KillTally:
        tally = KillTally()
        for step in itertools.count(random.randint(1, min(stride, 5)), stride):
            watchdog.feed()
            if not any(self._kill_at(step, random, tally) for _ in range(MISSES_TO_END)):
                break
        require(tally.kills > 0, f"{self.killer} killed nothing")
        return tally


def run(subject: Subject, random: Random, result: Result, killer: Path, stride: int) -> None:
    for stage, victim in itertools.product(("attach", "detach"), (Victim.CONTROLLER, Victim.BOTH)):
        sweep = Sweep(subject, killer, stage, victim)
        result.steps[f"{stage}, {victim.value}"] = sweep.run(Random(random.random()), stride)
