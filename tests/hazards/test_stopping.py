"""What is stopped stays stopped, and what runs keeps running."""

import os
import signal
import time
from contextlib import suppress
from itertools import product

import procfs
from cgroups import freezers, frozen
from harness import FAST_WINDOWS, FULL, TestCase, program, require, wait_until
from recorder import Refused, attached, started
from target import Target, running

QUIET_SECONDS = 0.1


def require_still(target: Target) -> None:
    rounds = target.rounds()
    time.sleep(QUIET_SECONDS)
    require(target.rounds() == rounds, "the target runs, though it was stopped")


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
        for freezer, options in product(freezers(), (FULL, FAST_WINDOWS)):
            with attached(self.target.pid, self.trace, options) as recorder:
                self.target.advance(0.1)
                with frozen(freezer, self.target.pid):
                    require_still(self.target)
                self.target.advance(0.1)
                self.assertGreater(recorder.interrupted()["branches"], 0)
            self.target.require_released()

    def test_attached_while_frozen(self) -> None:
        """perch may wait for the thaw, or refuse."""
        for freezer in freezers():
            with frozen(freezer, self.target.pid):
                recorder = self.enterContext(started(self.trace, *FULL, "-p", self.target.pid))
                require_still(self.target)
            with suppress(Refused):
                recorder.wait_for_branches({self.target.pid})
                recorder.interrupted()
            self.target.require_released()

    def test_detached_while_frozen(self) -> None:
        for freezer in freezers():
            with attached(self.target.pid, self.trace, FULL) as recorder:
                self.target.advance(0.1)
                with frozen(freezer, self.target.pid):
                    recorder.press_ctrl_c()
                    require_still(self.target)
                recorder.finished()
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
