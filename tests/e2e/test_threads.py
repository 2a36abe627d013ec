"""Each thread's path equals the oracle's, as far as scheduling leaves it fixed."""

import paths
from harness import TestCase, program, symbols
from stepping import Run, Subject


def paths_through(function: range, run: Run) -> list[list[paths.Branch]]:
    """Of the threads that ran a function, shortest first."""
    parts = (paths.through(function, paths.joined(thread)) for thread in run.threads.values())
    return sorted(filter(None, parts), key=len)


class Threads(TestCase):
    def test_workers(self) -> None:
        subject = Subject(self.folder, [program("threads")])
        worker = symbols(program("threads"))["collatz_steps"]
        expected = paths_through(worker, subject.step())
        run = subject.record()
        recorded = paths_through(worker, run)
        self.assertEqual((len(expected), len(recorded), len(run.threads)), (4, 4, 5))
        for stepped_path, recorded_path in zip(expected, recorded):
            paths.require_same(stepped_path, recorded_path)
