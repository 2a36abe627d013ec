"""Whatever happens to either of perch's processes, the target goes on and loses no signal."""

import os
import random
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from signal import SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGSTOP, SIGTERM, SIGUSR1

import procfs
from harness import (CHILDREN, FAST_WINDOWS, FULL, HANG_SECONDS, TestCase, Word, perch, program,
                     require, sound_info, succeed, symbols, wait_until)
from recorder import Recorder, attached, started
from spinner import spinning
from target import running

FIRST, SECOND = 0, 1
MOMENTS = 6
STRIKES = 30


def send(handle: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        signal.pidfd_send_signal(handle, number)


def handle_on(test: TestCase, pid: int) -> int:
    """The process does not outlive the test."""
    handle = os.pidfd_open(pid)
    test.addCleanup(os.close, handle)
    test.addCleanup(send, handle, SIGKILL)
    return handle


def handles_on(test: TestCase, recorder: Recorder) -> list[int]:
    wait_until(lambda: procfs.children(recorder.process.pid), "perch became two processes")
    return [handle_on(test, pid) for pid in (recorder.process.pid, recorder.controller())]


def kill_at_once(handles: list[int]) -> None:
    for number in (SIGSTOP, SIGKILL):
        for handle in handles:
            send(handle, number)


def spin_until_shown(pid: int, name: str, text: str) -> str:
    """Returns a file of /proc/PID once it has the text. A sleep would miss a brief moment."""
    deadline = time.monotonic() + HANG_SECONDS
    while text not in (shown := procfs.read(Path(f"/proc/{pid}/{name}"))):
        require(time.monotonic() < deadline, f"hang: {name} of {pid} never had {text!r}")
    return shown


class PerchDies(TestCase):
    # With nobody tracing it, a thread in the cache may show its handler where it was.
    PROGRAM: tuple[str, ...] = ("signal_storm", "any-pc")
    SCOPE: tuple[str, ...] = ()

    def setUp(self) -> None:
        super().setUp()
        name, *arguments = self.PROGRAM
        self.target = self.enterContext(running(program(name), *arguments))

    @contextmanager
    def at_some_moment(self, moment: int) -> Iterator[tuple[Recorder, list[int]]]:
        """Yields handles on both processes. The early moments fall while perch attaches."""
        options = FULL if moment % 2 else FAST_WINDOWS
        with started(self.trace, *options, *self.SCOPE, "-p", self.target.pid) as recorder:
            handles = handles_on(self, recorder)
            time.sleep(random.uniform(0, 0.001 * 3**moment))
            yield recorder, handles

    def assert_can_record_again(self) -> None:
        facts = self.target.record(self.trace, (*FULL, *self.SCOPE), 0.3)
        self.assertGreater(facts["branches"], 0)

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
                kill_at_once(handles)
                recorder.wait()
            self.target.advance(0.05)

        # What they left is mapped already, so only a duration can tell when to stop.
        perch("record", *FULL, *self.SCOPE, "-d", "500ms", "-o", self.trace, "-p", self.target.pid)
        self.assertGreater(sound_info(self.trace)["branches"], 0)
        self.target.advance()


class PerchDiesOverATree(PerchDies):
    PROGRAM = ("prefork_server",)
    SCOPE = CHILDREN

    def test_either_is_asked_to_end(self) -> None:
        for victim in (FIRST, SECOND):
            self.strike(victim, SIGTERM)


class ControllerHangs(TestCase):
    """Held by a tracer, it neither works nor shows as stopped to its parent."""

    HOLD = """if True:
        import ctypes, os, sys
        SEIZE, INTERRUPT, ALL_THREADS = 0x4206, 0x4207, 0x40000000
        for tid in map(int, os.listdir(f"/proc/{sys.argv[1]}/task")):
            for request in SEIZE, INTERRUPT:
                assert ctypes.CDLL(None).ptrace(request, tid, None, None) == 0
        while os.WIFSTOPPED(os.waitpid(-1, ALL_THREADS)[1]):
            pass"""

    def test_front_ends_it_and_says_so(self) -> None:
        with running(program("steady_pie")) as target:
            with attached(target.pid, self.trace, FULL) as recorder:
                recorder.wait_for_branches({target.pid})
                succeed(sys.executable, "-c", self.HOLD, recorder.controller())
                status, complaints = recorder.wait()
            self.assertEqual(status, 1)
            self.assertIn("it hung", complaints)
            target.require_released()


class CleaningATree(TestCase):
    def test_clean_reaches_children_only_if_asked(self) -> None:
        with running(program("prefork_server"), 3) as target:
            with attached(target.pid, self.trace, (*FULL, *CHILDREN)) as recorder:
                recorder.wait_for_branches(set(procfs.tree(target.pid)))
                kill_at_once(handles_on(self, recorder))
                recorder.wait()
            target.advance()
            perch("clean", "-p", target.pid)
            self.assertEqual(list(filter(procfs.has_perch_mapped, procfs.tree(target.pid))),
                             procfs.children(target.pid))
            perch("clean", *CHILDREN, "-p", target.pid)
            target.require_released()


class ChildSharesTheCache(TestCase):
    """The child shows its parent's cache as its own, but not the threads that are in it."""

    @contextmanager
    def recording(self) -> Iterator[tuple[Recorder, int]]:
        """Yields the recorder and the child."""
        with (running(program("vfork_beside_writer")) as target,
              attached(target.pid, self.trace, (*FULL, *CHILDREN)) as recorder):
            recorder.wait_for_branches({target.pid})
            os.kill(target.pid, SIGUSR1)
            target.wait_until(lambda: procfs.children(target.pid), "the child was born")
            (child,) = procfs.children(target.pid)
            procfs.wait_until_asleep(child)
            target.advance(rounds=20)
            yield recorder, child
            self.assertTrue(procfs.has_perch_mapped(target.pid), "the writer has lost the cache")

    def test_rescue(self) -> None:
        with self.recording() as (recorder, _):
            os.kill(recorder.controller(), SIGKILL)
            recorder.wait()

    def test_clean(self) -> None:
        with self.recording() as (recorder, child):
            kill_at_once(handles_on(self, recorder))
            recorder.wait()
            wait_until(lambda: not procfs.is_traced(child), "the child was let go")
            perch("clean", "-p", child)


class BothDieInALongSkip(TestCase):
    def test_thread_without_system_calls_leaves_the_cache(self) -> None:
        labels = symbols(program("straight_line"))
        block = range(labels["block_start"].start, labels["block_end"].start)
        options = (*FULL, "--burst", 100_000, "--skip", 4_000_000_000)
        with running(program("straight_line")) as target:
            with attached(target.pid, self.trace, options) as recorder:
                recorder.wait_for_branches({target.pid})
                target.advance(0.1)
                kill_at_once(handles_on(self, recorder))
                recorder.wait()
            target.wait_until(lambda: not procfs.is_traced(target.pid), "the target was let go")

            def is_native() -> bool:
                with target.stopped():
                    address = procfs.stopped_at(target.pid)
                return address in block

            target.wait_until(is_native, "the thread left the cache")


class ControllerDiesInInjection(TestCase):
    """The thread that perch borrows from a stopped target is left in the middle of perch's code."""

    def strike(self, pid: int, front_too: bool) -> None:
        with started(self.trace, *FULL, "-p", pid) as recorder:
            front = recorder.process.pid
            children = spin_until_shown(front, f"task/{front}/children", " ")
            controller = handle_on(self, int(children))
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

    def assert_code_is_restored(self, *remedy: Word) -> None:
        """Each injection takes some of the padding after the code, of which there is little."""
        with spinning(program("idle")) as target:
            original = procfs.code(target.pid)
            for strikes in range(1, STRIKES + 1):
                self.strike(target.pid, front_too=bool(remedy))
                if remedy:
                    perch(*remedy, "-p", target.pid)
                self.assertTrue(procfs.code(target.pid) == original,
                                f"the code differs after {strikes} strikes")

    def test_rescue_restores_the_code(self) -> None:
        self.assert_code_is_restored()

    def test_clean_restores_the_code(self) -> None:
        self.assert_code_is_restored("clean")
