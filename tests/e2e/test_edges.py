"""record --edges, where there is more than one thread or window."""

from collections import Counter

import paths
from harness import FAST_WINDOWS, TestCase, program, report, sound_info, symbols
from stepping import Subject


class Edges(TestCase):
    def test_threads(self) -> None:
        subject = Subject(self.folder, [program("threads")])
        work = symbols(program("threads"))["collatz_steps"]
        expected = [branch for thread in subject.step().threads.values()
                    for branch in paths.joined(thread) if branch.source in work]
        self.assertTrue(expected)
        paths.require_counts(expected, Counter(
            {branch: count for branch, count in subject.count().items() if branch.source in work}))

    def test_calls_and_returns_differ_only_by_the_edges_of_windows(self) -> None:
        self.record(program("workers"), "alone", 0, 1_000_000, options=(*FAST_WINDOWS, "--edges"))
        windows = sound_info(self.trace)["windows"]
        functions = symbols(program("workers"))
        counts = paths.counts(self.trace)
        self.assertGreater(windows, 1)
        self.assertEqual(report(self.trace)["total_branches"], counts.total())
        for name in ("halve", "triple"):
            calls = sum(count for branch, count in counts.items()
                        if branch.destination == functions[name].start)
            returns = sum(count for branch, count in counts.items()
                          if branch.kind == "return" and branch.source in functions[name])
            self.assertGreater(calls, windows)
            self.assertLessEqual(abs(calls - returns), windows)
