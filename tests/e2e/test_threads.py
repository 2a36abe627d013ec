"""Each thread's path equals the oracle's, as far as scheduling leaves it fixed."""

import paths
from harness import TestCase, program, symbols
from stepping import Run, Subject


def paths_through(function: range, run: Run) -> list[list[paths.Branch]]:
    """Each thread's path from its first branch in a function to its last, shortest first."""
    found = []
    for path in map(paths.joined, run.threads.values()):
        inside = [index for index, branch in enumerate(path) if branch.source in function]
        if inside:
            found.append(path[inside[0]:inside[-1] + 1])
    return sorted(found, key=len)


class Threads(TestCase):
    def test_workers(self) -> None:
        subject = Subject(self.folder, [program("threads")])
        worker = symbols(program("threads"))["worker"]
        expected = paths_through(worker, subject.step())
        run = subject.record()
        recorded = paths_through(worker, run)
        self.assertEqual((len(expected), len(recorded), len(run.threads)), (4, 4, 5))
        for stepped_path, recorded_path in zip(expected, recorded):
            paths.require_same(stepped_path, recorded_path)
