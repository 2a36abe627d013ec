"""Runs commands at once on one CPU, so that the host's moods are the same for all of them."""

import hashlib
import os
import select
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from bench.meters import cpu_seconds
from bench.programs import Command
from scripts.processes import Process, Word, background, require

PERIOD_SECONDS = 0.005


@dataclass
class Runner:
    """One copy of a command. perch attaches to it if `perch` is not empty."""

    perch: Sequence[Word] = ()
    cpu_seconds: float = 0  # with perch's
    native_seconds: float = 0  # of that, while it was not traced
    output_digest: str = ""
    messages: str = ""


def _reap(process: Process) -> float:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    require(status == 0, f"{process.args!r} exited with {process.returncode}")
    return float(usage.ru_utime + usage.ru_stime)


def _watch(runners: dict[int, Runner], handles: list[int]) -> None:
    """Until all have ended."""
    before = dict.fromkeys(runners, 0.0)
    while len(select.select(handles, [], [], 0)[0]) < len(handles):
        time.sleep(PERIOD_SECONDS)
        for pid, runner in runners.items():
            with suppress(OSError):
                now = cpu_seconds(pid)
                if "TracerPid:\t0" in Path(f"/proc/{pid}/status").read_text():
                    runner.native_seconds += now - before[pid]
                before[pid] = now


def contest(command: Command, runners: list[Runner], folder: Path, head_start: float) -> None:
    """Fills the runners in. Each has had about `head_start` seconds of the CPU when perch comes."""
    one_cpu: list[Word] = ["taskset", "--cpu-list", max(os.sched_getaffinity(0))]
    with ExitStack() as stack:
        files = [[stack.enter_context((folder / f"{name}{number}").open("w+b"))
                  for name in ("output", "errors")] for number in range(len(runners))]
        targets = [stack.enter_context(background(*one_cpu, *command, stdout=output,
                                                  env=os.environ | {"PYTHONHASHSEED": "0"}))
                   for output, _ in files]
        time.sleep(head_start * len(runners))
        perches = [stack.enter_context(background(*one_cpu, *runner.perch, "-p", target.pid,
                                                  stderr=errors)) if runner.perch else None
                   for runner, target, (_, errors) in zip(runners, targets, files)]
        handles = [os.pidfd_open(target.pid) for target in targets]
        for handle in handles:
            stack.callback(os.close, handle)
        _watch({target.pid: runner for target, runner in zip(targets, runners)}, handles)
        for runner, target, perch, (output, errors) in zip(runners, targets, perches, files):
            runner.cpu_seconds = (_reap(perch) if perch else 0) + _reap(target)
            output.seek(0)
            errors.seek(0)
            runner.output_digest = hashlib.file_digest(output, "sha256").hexdigest()
            runner.messages = errors.read().decode(errors="replace")
