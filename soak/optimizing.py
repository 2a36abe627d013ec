"""Attachments of the optimiser. Most never settle, and some end in a kill of the controller."""

import re
import time
from random import Random

from scripts.processes import require
from soak import watchdog
from soak.recorder import started
from soak.results import Result
from soak.subject import Subject

USUAL_SECONDS = 5  # enough for a trial


def run(subject: Subject, random: Random, result: Result, attachments: int) -> None:
    for number in range(attachments):
        watchdog.feed()
        is_usual = number % 10 == 9
        is_killed = number % 5 == 1 and not subject.species.handlers_read_pc
        tool = "optimize,verbose" + ("" if is_usual else ",restless")
        with started([subject.perch.path, "run", "-t", tool, *subject.selection]) as recorder:
            subject.wait_until_attached(recorder)
            if number % 2 == 0:
                recorder.wait_until_it_says("runs from the rebuilt code")
                result.rebuilds += 1
            time.sleep(USUAL_SECONDS if is_usual else random.uniform(0.05, 1))
            subject.server.check()
            (recorder.kill_controller if is_killed else recorder.interrupt)()
            status, complaints = recorder.wait()
        require(status == 0 or is_killed and "controller died" in complaints,
                f"perch failed:\n{complaints}")
        subject.wait_until_untraced()
        subject.server.check()
        subject.require_released()
        result.optimizations += 1
        result.rebuilds += len(re.findall("has seen", complaints))
