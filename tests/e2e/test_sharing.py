"""Forked workers share one cache for as long as they have the same code."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import procfs
from harness import (CHILDREN, FAST_WINDOWS, FULL, TestCase, Word, names_in, perch, program,
                     require_root, wait_until)
from recorder import Recorder, attached
from talker import Talker, talking

WORKERS = 4


def caches_of(pids: Sequence[int]) -> list[int]:
    return [inode for pid in pids for inode in procfs.code_files(pid)]


class Sharing(TestCase):
    @contextmanager
    def recording(self, options: Sequence[Word],
                  *arguments: Word) -> Iterator[tuple[Talker, Recorder, list[int]]]:
        with talking(program("siblings"), *arguments) as talker:
            talker.hear()
            workers = sorted(procfs.children(talker.pid))
            with attached(talker.pid, self.trace, (*options, *CHILDREN)) as recorder:
                recorder.wait_for_branches(set(workers))
                yield talker, recorder, workers
            for pid in (talker.pid, *workers):
                procfs.require_no_trace_of_perch(pid)
                self.assertEqual(sorted(os.listdir(f"/proc/{pid}/fd")), ["0", "1", "2"])

    def check_parting(self, options: Sequence[Word]) -> None:
        """The workers themselves fail if one runs another's code."""
        with self.recording(options) as (talker, recorder, workers):
            (shared,) = set(caches_of([talker.pid, *workers]))
            talker.ask()
            wait_until(lambda: len(set(caches_of(workers))) == WORKERS, "each had its own cache")
            self.assertEqual(caches_of([talker.pid, workers[-1]]), [shared, shared])
            wait_until(lambda: {"plugin_doubles", "plugin_squares"} <= recorder.names_so_far(),
                       "both plugins were in the trace")
            recorder.interrupted()
        self.assertIn("add_one", names_in(self.trace))

    def test_parting_in_a_window(self) -> None:
        self.check_parting(FULL)

    def test_parting_between_windows(self) -> None:
        self.check_parting(FAST_WINDOWS)

    def test_parting_while_counting(self) -> None:
        self.check_parting((*FULL, "--edges"))

    def test_filter_against_sockets(self) -> None:
        require_root()
        with self.recording(FULL, "filtered") as (_, recorder, workers):
            self.assertEqual(len(set(caches_of(workers))), WORKERS)
            recorder.interrupted()

    def test_both_processes_killed(self) -> None:
        with self.recording(FULL) as (talker, recorder, _):
            controller = recorder.controller()
            os.kill(recorder.process.pid, signal.SIGSTOP)
            os.kill(controller, signal.SIGKILL)
            os.kill(recorder.process.pid, signal.SIGKILL)
            recorder.wait()
            talker.ask()
            perch("clean", "--children", "-p", talker.pid)
