"""The runner's side of a hazard program. support/page.h is the other."""

import mmap
import os
import signal
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import procfs
from harness import HANG_SECONDS, Info, Process, Word, background, require, wait_until
from recorder import attached

PAGE = struct.Struct("QQ")
NEVER = 2**64 - 1
WITH_CHILDREN_FOLLOWED = ["env", "HAZARD_CHILDREN=1"]


class Target:
    """Steers a program, which may be a descendant of the process that was started."""

    def __init__(self, process: Process, page: mmap.mmap, said: int) -> None:
        self.process = process
        self.pid = process.pid
        self._page = page
        self._said = said

    def rounds(self) -> int:
        return int(PAGE.unpack(self._page)[1])

    def advance(self, seconds: float = 0, rounds: int = 1) -> None:
        """Waits for so long, and for so many whole rounds that begin after this call."""
        goal = self.rounds() + 1 + rounds
        time.sleep(seconds)
        self.wait_until(lambda: self.rounds() >= goal, "the program finished a round")

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        wait_until(lambda: self.process.poll() is not None or condition(), what)
        require(self.process.returncode is None,
                f"the program ended early, with status {self.process.returncode}")

    def said(self, word: str) -> list[str]:
        """The rest of each line of its output that starts with this word."""
        lines = os.pread(self._said, os.fstat(self._said).st_size, 0).decode().splitlines()
        return [rest for first, _, rest in (line.partition(" ") for line in lines) if first == word]

    @contextmanager
    def stopped(self, number: signal.Signals = signal.SIGSTOP) -> Iterator[None]:
        """Holds the program in a job-control stop, which its parent must hear of."""
        os.kill(self.pid, number)
        self.wait_until(lambda: os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WNOHANG),
                        "the program stopped")
        yield
        os.kill(self.pid, signal.SIGCONT)

    def end(self) -> int:
        self._page[:8] = bytes(8)
        return self.process.wait(HANG_SECONDS)

    def finish(self) -> None:
        status = self.end()
        require(status == 0 and self.said("passed"), f"the program failed, with status {status}")

    def record(self, trace: Path, options: Sequence[Word], seconds: float) -> Info:
        """One attachment, during and after which the program must make progress."""
        with attached(self.pid, trace, options) as recorder:
            self.advance(seconds)
            facts = recorder.interrupted()
        self.require_released()
        return facts

    def require_released(self) -> None:
        procfs.require_no_trace_of_perch(self.pid)
        self.advance()


@contextmanager
def running(*command: Word, cwd: Path | None = None) -> Iterator[Target]:
    """Yields once rounds are under way. The program must pass, unless it has been ended."""
    with (open(os.memfd_create("page"), "w+b", buffering=0) as page,
          open(os.memfd_create("said"), "w+b") as said):
        page.write(PAGE.pack(NEVER, 0))
        with (mmap.mmap(page.fileno(), PAGE.size) as memory,
              background(*command, stdin=page, stdout=said, cwd=cwd) as process):
            target = Target(process, memory, said.fileno())
            target.advance()
            yield target
            if process.returncode is None:
                target.finish()
