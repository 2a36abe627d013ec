"""Bursts are exactly those that the counting rule selects from the oracle's path."""

from collections.abc import Iterator, Sequence

import paths
from harness import TestCase, program
from paths import Branch, Edge, Stretch
from stepping import Subject

SETTINGS = [(1, 1), (1, 6), (2, 3), (7, 1), (10, 90), (100, 37)]
SLICE = 8192  # the runtime counts a skip in slices of so many checks
LONG_SKIPS = [(3, SLICE), (2, SLICE + 1), (3, SLICE + 1), (2, 2 * SLICE), (7, 2 * SLICE + 1000)]


def with_checks(path: list[Branch]) -> Iterator[Branch | Edge]:
    """Puts the checks between the branches, each as the edge that it would make."""
    for branch in path:
        is_call = branch.kind in ("call", "icall")
        goes_back = branch.target is not None and branch.target <= branch.source
        if branch.kind == "ijump" or (goes_back and not is_call):
            yield Edge(branch.source, "burst")
        yield branch
        if is_call:
            yield Edge(branch.destination, "burst")


def select(path: list[Branch], burst: int, skip: int) -> list[Stretch]:
    bursts = [Stretch()]
    checks = 0
    for event in with_checks(path):
        if isinstance(event, Branch):
            if checks < burst:
                bursts[-1].branches.append(event)
            continue
        checks = (checks + 1) % (burst + skip)
        if checks == burst:
            bursts[-1].end = event
        elif checks == 0:
            bursts.append(Stretch(start=event))
    return bursts


def burst_edges(stretches: list[Stretch]) -> list[Edge]:
    """Leaves out bursts without a branch, which a trace need not hold."""
    edges = (edge for s in stretches if s.branches for edge in (s.start, s.end))
    return [edge for edge in edges if edge and edge.reason == "burst"]


class Bursts(TestCase):
    def check(self, name: str, compare_edges: bool = True,
              settings: Sequence[tuple[int, int]] = SETTINGS) -> None:
        subject = Subject(self.folder, [program(name)])
        path = paths.joined(paths.only_thread(subject.step().threads))
        for burst, skip in settings:
            with self.subTest(burst=burst, skip=skip):
                expected = select(path, burst, skip)
                self.assertLess(len(paths.joined(expected)), len(path))
                recorded = self.record_bursts(subject, burst, skip)
                paths.require_same(paths.joined(expected), paths.joined(recorded))
                paths.require_counts(paths.joined(expected),
                                     subject.count("--burst", burst, "--skip", skip))
                if compare_edges:
                    self.assertTrue(burst_edges(expected) == burst_edges(recorded), "wrong edges")
                self.assertTrue(recorded == self.record_bursts(subject, burst, skip),
                                "a second run gave other bursts")

    def record_bursts(self, subject: Subject, burst: int, skip: int) -> list[Stretch]:
        return paths.only_thread(subject.record("--burst", burst, "--skip", skip).threads)

    def test_compiled_dispatch(self) -> None:
        self.check("dispatch")

    def test_conditionals(self) -> None:
        self.check("conditionals")

    def test_counted_branches(self) -> None:
        self.check("counted_branches")

    def test_indirect_branches(self) -> None:
        self.check("indirect_branches")

    def test_odd_returns(self) -> None:
        self.check("returns")

    def test_shared_libraries(self) -> None:
        self.check("libc_calls_pie")

    def test_skips_of_several_slices(self) -> None:
        self.check("many_checks", settings=LONG_SKIPS)

    def test_signals(self) -> None:
        # Signals split bursts into stretches, some of them without a branch.
        self.check("signals", compare_edges=False)
