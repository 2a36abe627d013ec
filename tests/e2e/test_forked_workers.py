"""Workers share a code file also if perch has been in their parent, and their paths are exact."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import paths
import procfs
import test_threads
from harness import (CHILDREN, FULL, HANG_SECONDS, Process, TestCase, background, program,
                     require, require_root, symbols, wait_until)
from recorder import attached, started
from stepping import Run, Subject


def code_files(pids: list[int]) -> set[int]:
    """Their inodes, once every process has one."""
    wait_until(lambda: all(map(procfs.code_files, pids)), "every process had a cache")
    return {inode for pid in pids for inode in procfs.code_files(pid)}


def wait_until_ready(process: Process) -> None:
    require(process.stdout and process.stdout.readline() == "ready\n", "the workers did not start")


@contextmanager
def waiting_workers() -> Iterator[list[int]]:
    """They must do their work well afterwards."""
    with background(program("workers"), "alike", stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE) as parent:
        wait_until_ready(parent)
        yield procfs.tree(parent.pid)
        parent.communicate(timeout=HANG_SECONDS)
        require(parent.returncode == 0, f"the workers' parent exited with {parent.returncode}")


class ForkedWorkers(TestCase):
    work: range
    expected: list[list[paths.Branch]]

    @classmethod
    def setUpClass(cls) -> None:
        cls.work = symbols(program("workers"))["collatz_steps"]
        with tempfile.TemporaryDirectory(prefix="perch-test-") as folder:
            runs = [Subject(Path(folder), [program("workers"), "alone", worker, 1]).step()
                    for worker in range(3)]
        cls.expected = [path for run in runs for path in test_threads.paths_through(cls.work, run)]

    def check(self, mode: str, files: int) -> None:
        with started(self.trace, *FULL, *CHILDREN, "--", program("workers"), mode,
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
            wait_until_ready(recorder.process)
            workers = [pid for pid in procfs.tree(recorder.process.pid)
                       if procfs.status(pid)["Name"] == "workers" and not procfs.children(pid)]
            self.assertEqual((len(workers), len(code_files(workers))), (3, files))
            self.assertEqual(recorder.finished()["lost"], 0)
        recorded = test_threads.paths_through(self.work, Run("", paths.dump(self.trace)))
        self.assertEqual((len(self.expected), len(recorded)), (3, 3))
        for stepped_path, recorded_path in zip(self.expected, recorded):
            paths.require_same(stepped_path, recorded_path)

    def test_workers_that_stay_alike(self) -> None:
        self.check("alike", files=1)

    def test_other_libraries_at_one_address(self) -> None:
        self.check("plugins", files=1)

    def test_patched_text(self) -> None:
        self.check("patch", files=1)

    def test_filter_against_sockets(self) -> None:
        require_root()
        self.check("filtered", files=3)

    def test_shared_again_in_a_second_attachment(self) -> None:
        with waiting_workers() as pids:
            before = [procfs.snapshot(pid) for pid in pids]
            for _ in range(2):
                with attached(pids[0], self.trace, (*FULL, *CHILDREN)) as recorder:
                    self.assertEqual(len(code_files(pids)), 1)
                    recorder.interrupted()
                self.assertEqual([procfs.snapshot(pid) for pid in pids], before)
