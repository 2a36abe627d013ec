"""Whatever happens to either of perch's processes, the target goes on and loses no signal."""

import os
import random
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from signal import SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGSTOP, SIGTERM

import procfs
from harness import (FAST_WINDOWS, FULL, HANG_SECONDS, TestCase, Word, perch, program, require,
                     sound_info, wait_until)
from recorder import Recorder, started
from target import running

FIRST, SECOND = 0, 1
MOMENTS = 6


def send(handle: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        signal.pidfd_send_signal(handle, number)


def spin_until_shown(pid: int, name: str, text: str) -> str:
    """Returns a file of /proc/PID once it has the text. A sleep would miss a brief moment."""
    deadline = time.monotonic() + HANG_SECONDS
    while text not in (shown := procfs.read(Path(f"/proc/{pid}/{name}"))):
        require(time.monotonic() < deadline, f"hang: {name} of {pid} never had {text!r}")
    return shown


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


class ControllerDiesInInjection(TestCase):
    """The thread that perch borrows from a stopped target is left in the middle of perch's code."""

    def strike(self, pid: int, front_too: bool) -> None:
        with started(self.trace, *FULL, "-p", pid) as recorder:
            front = recorder.process.pid
            controller = os.pidfd_open(int(spin_until_shown(front, f"task/{front}/children", " ")))
            self.addCleanup(os.close, controller)
            self.addCleanup(send, controller, SIGKILL)
            if front_too:
                recorder.process.send_signal(SIGSTOP)
            spin_until_shown(pid, "maps", "perch-code")
            send(controller, SIGKILL)
            if front_too:
                recorder.process.kill()
            recorder.wait()
        wait_until(lambda: not procfs.is_traced(pid), "the target was let go")

    def assert_survives(self, *remedy: Word) -> None:
        """Without a command as the remedy, the front lives to rescue the target."""
        for _ in range(MOMENTS):
            with running(program("steady_pie")) as target:
                with target.stopped():
                    self.strike(target.pid, front_too=bool(remedy))
                    if remedy:
                        perch(*remedy, "-p", target.pid)
                target.advance()

    def test_rescue(self) -> None:
        self.assert_survives()

    def test_clean(self) -> None:
        self.assert_survives("clean")

    def test_new_recording(self) -> None:
        self.assert_survives("record", *FULL, "-d", "20ms", "-o", self.trace)
