"""Whatever happens to either of perch's processes, the target goes on and loses no signal."""

import os
import random
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from signal import SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGSTOP, SIGTERM

import procfs
from harness import FAST_WINDOWS, FULL, TestCase, perch, program, sound_info, wait_until
from recorder import Recorder, started
from target import running

FIRST, SECOND = 0, 1
MOMENTS = 6


def send(handle: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        signal.pidfd_send_signal(handle, number)


class PerchDies(TestCase):
    def setUp(self) -> None:
        super().setUp()
        # With nobody tracing it, a thread in the cache may show its handler where it was.
        self.target = self.enterContext(running(program("signal_storm"), "any-pc"))

    @contextmanager
    def at_some_moment(self, moment: int) -> Iterator[tuple[Recorder, list[int]]]:
        """Yields handles on both processes. The early moments fall while perch attaches."""
        options = FULL if moment % 2 else FAST_WINDOWS
        with started(self.trace, *options, "-p", self.target.pid) as recorder:
            first = recorder.process.pid
            wait_until(lambda: procfs.children(first), "perch became two processes")
            handles = [os.pidfd_open(pid) for pid in (first, *procfs.children(first))]
            for handle in handles:
                self.addCleanup(os.close, handle)
                self.addCleanup(send, handle, SIGKILL)
            time.sleep(random.uniform(0, 0.001 * 3**moment))
            yield recorder, handles

    def assert_can_record_again(self) -> None:
        self.assertGreater(self.target.record(self.trace, FULL, 0.3)["branches"], 0)

    def strike(self, victim: int, number: signal.Signals) -> None:
        for moment in range(MOMENTS):
            with self.at_some_moment(moment) as (recorder, handles):
                send(handles[victim], number)
                status, _ = recorder.wait()
            self.target.require_released()
        if number == SIGKILL:
            self.assertNotEqual(status, 0)
        else:
            sound_info(self.trace)
        self.assert_can_record_again()

    def stall(self, victim: int) -> None:
        for moment in range(MOMENTS - 2, MOMENTS):
            with self.at_some_moment(moment) as (recorder, handles):
                send(handles[victim], SIGSTOP)
                self.target.advance(0.1)
                send(handles[victim], SIGCONT)
                recorder.press_ctrl_c()
                recorder.wait()
            self.target.require_released()
        self.assert_can_record_again()

    def test_either_is_asked_to_end(self) -> None:
        for victim in (FIRST, SECOND):
            for number in (SIGINT, SIGTERM, SIGHUP):
                with self.subTest(victim=victim, signal=number.name):
                    self.strike(victim, number)

    def test_first_is_killed(self) -> None:
        self.strike(FIRST, SIGKILL)

    def test_second_is_killed(self) -> None:
        self.strike(SECOND, SIGKILL)

    def test_first_is_stopped(self) -> None:
        self.stall(FIRST)

    def test_second_is_stopped(self) -> None:
        self.stall(SECOND)

    def test_both_are_killed(self) -> None:
        for moment in range(MOMENTS):
            with self.at_some_moment(moment) as (recorder, handles):
                for number in (SIGSTOP, SIGKILL):
                    for handle in handles:
                        send(handle, number)
                recorder.wait()
            self.target.advance(0.05)

        # What they left is mapped already, so only a duration can tell when to stop.
        perch("record", *FULL, "-d", "500ms", "-o", self.trace, "-p", self.target.pid)
        self.assertGreater(sound_info(self.trace)["branches"], 0)
        self.target.advance()
