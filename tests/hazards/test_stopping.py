"""What is stopped stays stopped, and what runs keeps running."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import procfs
from harness import FAST_WINDOWS, FULL, TestCase, program, require, require_root, wait_until
from recorder import attached
from target import Target, running

QUIET_SECONDS = 0.1


def require_still(target: Target) -> None:
    rounds = target.rounds()
    time.sleep(QUIET_SECONDS)
    require(target.rounds() == rounds, "the target runs, though it was stopped")


def own_cgroup() -> Path:
    mounts = [fields[1] for fields in map(str.split, Path("/proc/mounts").read_text().splitlines())
              if fields[2] == "cgroup2"]
    require(mounts, "cannot run: cgroup2 is not mounted")
    return Path(mounts[0] + Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip())


@contextmanager
def frozen(target: Target) -> Iterator[None]:
    home = own_cgroup()
    freezer = home / f"perch-test-{target.pid}"
    freezer.mkdir()
    try:
        (freezer / "cgroup.freeze").write_text("1")
        (freezer / "cgroup.procs").write_text(str(target.pid))
        wait_until(lambda: "frozen 1" in (freezer / "cgroup.events").read_text(), "it froze")
        yield
    finally:
        for pid in (freezer / "cgroup.procs").read_text().split():
            (home / "cgroup.procs").write_text(pid)
        freezer.rmdir()


class Stopping(TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.target = self.enterContext(running(program("steady_pie")))

    def test_stopped_and_continued_while_recorded(self) -> None:
        for options in (FULL, FAST_WINDOWS):
            with attached(self.target.pid, self.trace, options) as recorder:
                for number in (signal.SIGSTOP, signal.SIGTSTP) * 2:
                    self.target.advance(0.05)
                    with self.target.stopped(number):
                        require_still(self.target)
                self.target.advance(0.05)
                self.assertGreater(recorder.interrupted()["branches"], 0)
            self.target.require_released()

    def test_attached_while_stopped(self) -> None:
        for options in (FULL, FAST_WINDOWS):
            with self.target.stopped():
                recorder = self.enterContext(attached(self.target.pid, self.trace, options))
                require_still(self.target)
            self.target.advance(0.3)
            self.assertGreater(recorder.interrupted()["branches"], 0)
            self.target.require_released()

    def test_detached_while_stopped(self) -> None:
        with attached(self.target.pid, self.trace, FULL) as recorder:
            self.target.advance(0.1)
            with self.target.stopped():
                recorder.interrupted()
                require_still(self.target)
                procfs.require_no_trace_of_perch(self.target.pid)
        self.target.advance()

    def test_frozen_while_recorded(self) -> None:
        require_root()
        for options in (FULL, FAST_WINDOWS):
            with attached(self.target.pid, self.trace, options) as recorder:
                self.target.advance(0.1)
                with frozen(self.target):
                    require_still(self.target)
                self.target.advance(0.1)
                self.assertGreater(recorder.interrupted()["branches"], 0)
            self.target.require_released()

    def test_ctrl_z_on_perch_frees_the_target(self) -> None:
        with attached(self.target.pid, self.trace, FULL) as recorder:
            self.target.advance(0.1)
            os.killpg(recorder.process.pid, signal.SIGTSTP)
            wait_until(lambda: not procfs.is_traced(self.target.pid), "perch let go")
            self.target.advance(0.1)
            os.killpg(recorder.process.pid, signal.SIGCONT)
            recorder.interrupted()
        self.target.require_released()
