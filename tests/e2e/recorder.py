"""A `perch record` that runs while a test does something else."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import procfs
from harness import (HANG_SECONDS, Info, Process, Word, background, complaint_of, perch_path,
                     require, run, sound_info, wait_until)

POLL_SECONDS = 0.1


class Refused(AssertionError):
    """perch gave a cause and a remedy instead of a recording."""


@dataclass(frozen=True)
class Recorder:
    process: Process
    trace: Path

    def wait(self) -> tuple[int, str]:
        """Waits for perch to end, and returns its exit status and its messages."""
        _, messages = self.process.communicate(timeout=HANG_SECONDS)
        return self.process.returncode, messages

    def finished(self) -> Info:
        """Waits for perch to end well."""
        status, messages = self.wait()
        if status == 1:
            raise Refused(complaint_of(messages))
        require(status == 0, f"perch exited with {status}:\n{messages}")
        return sound_info(self.trace)

    def controller(self) -> int:
        (pid,) = procfs.children(self.process.pid)
        return pid

    def so_far(self) -> dict[str, Any]:
        """What `perch info --json` says of the part that has been written."""
        time.sleep(POLL_SECONDS)
        if self.process.poll() is not None:
            raise AssertionError(f"perch ended early: {self.finished()}")
        shown = run(perch_path(), "info", self.trace, "--json").stdout
        return dict(json.loads(shown)) if shown else {"windows": 0, "thread_list": []}

    def pass_windows(self, count: int) -> None:
        """However slow the machine, only a halt in the windows counts as a hang."""
        seen = self.so_far()["windows"]
        goal = seen + count

        def progress() -> bool:
            nonlocal seen
            before, seen = seen, self.so_far()["windows"]
            return bool(seen > before)

        while seen < goal:
            wait_until(progress, "another window passed")

    def names_so_far(self) -> set[str]:
        time.sleep(POLL_SECONDS)
        shown = run(perch_path(), "report", self.trace, "--json").stdout
        return {function["symbol"] for function in json.loads(shown)["functions"]}

    def processes_so_far(self) -> set[int]:
        return {thread["pid"] for thread in self.so_far()["thread_list"] if thread["branches"]}

    def wait_for_branches(self, pids: Set[int]) -> None:
        wait_until(lambda: pids <= self.processes_so_far(), f"the trace had all of {pids}")

    def press_ctrl_c(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGINT)

    def interrupted(self) -> Info:
        self.press_ctrl_c()
        return self.finished()


@contextmanager
def started(trace: Path, *arguments: Word, prefix: Sequence[Word] = (),
            stdin: int = subprocess.DEVNULL, stdout: int | None = None) -> Iterator[Recorder]:
    """An earlier trace is removed, lest it be taken for the start of this one."""
    if trace.is_file():
        trace.unlink()
    with background(*prefix, perch_path(), "record", "-o", trace, *arguments, stdin=stdin,
                    stdout=stdout, stderr=subprocess.PIPE) as process:
        yield Recorder(process, trace)


@contextmanager
def attached(pid: int, trace: Path, options: Sequence[Word],
             prefix: Sequence[Word] = ()) -> Iterator[Recorder]:
    """Yields once perch has put its memory in the target."""
    with started(trace, *options, "-p", pid, prefix=prefix) as recorder:
        wait_until(lambda: recorder.process.poll() is not None or procfs.has_perch_mapped(pid),
                   "perch attached")
        if recorder.process.returncode is not None:
            raise AssertionError(f"perch ended early: {recorder.finished()}")
        yield recorder
