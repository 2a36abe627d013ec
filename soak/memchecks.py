"""Attachments of memcheck, which changes the server's heap and must leave it working."""

import shlex
import time
from random import Random

from scripts.memcheck import found_by_perch, perch_command
from scripts.processes import SLOWDOWN, require
from soak import watchdog
from soak.modes import log_uniform
from soak.recorder import started
from soak.results import Result
from soak.subject import Subject

KILL_PERIOD = 5


def _check(subject: Subject, seconds: float, is_killed: bool) -> int:
    """Returns how many errors it has found."""
    report = subject.server.folder / "memcheck.json"
    command = perch_command(subject.perch.path, report, *subject.selection)
    subject.last_recordings.append(shlex.join(map(str, command)) + " # killed" * is_killed)
    with started(command) as checker:
        subject.wait_until_attached(checker)
        time.sleep(seconds)
        subject.server.check()
        if is_killed:
            checker.kill_controller()
            checker.wait()
        else:
            checker.interrupt()
            checker.require_success()
    subject.wait_until_untraced()
    subject.require_released()
    subject.server.check()
    found = [] if is_killed else found_by_perch(report)
    invalid = [each for each in found if each.kind.startswith(("Invalid", "Mismatched"))]
    require(not invalid, f"memcheck accuses the server of {invalid[:1]}")
    return len(found)


def run(subject: Subject, random: Random, result: Result, attachments: int) -> None:
    """After every few that end well comes one more, whose controller is killed."""
    for number in range(1, attachments + 1):
        watchdog.feed()
        result.memcheck_errors += _check(subject, log_uniform(random, 0.05, 1) * SLOWDOWN, False)
        result.memchecks += 1
        if number % KILL_PERIOD == 1:
            _check(subject, log_uniform(random, 0.05, 1) * SLOWDOWN, True)
