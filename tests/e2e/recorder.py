"""A `perch record` that runs while a test does something else."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import procfs
from harness import (HANG_SECONDS, Info, Process, Word, background, complaint_of, perch_path,
                     require, sound_info, wait_until)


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

    def press_ctrl_c(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGINT)

    def interrupted(self) -> Info:
        self.press_ctrl_c()
        return self.finished()


@contextmanager
def started(trace: Path, *arguments: Word, stdin: int = subprocess.DEVNULL,
            stdout: int | None = None) -> Iterator[Recorder]:
    with background(perch_path(), "record", "-o", trace, *arguments, stdin=stdin, stdout=stdout,
                    stderr=subprocess.PIPE) as process:
        yield Recorder(process, trace)


@contextmanager
def attached(pid: int, trace: Path, options: Sequence[Word]) -> Iterator[Recorder]:
    """Yields once perch has put its memory in the target."""
    with started(trace, *options, "-p", pid) as recorder:
        wait_until(lambda: recorder.process.poll() is not None or procfs.has_perch_mapped(pid),
                   "perch attached")
        if recorder.process.returncode is not None:
            raise AssertionError(f"perch ended early: {recorder.finished()}")
        yield recorder
