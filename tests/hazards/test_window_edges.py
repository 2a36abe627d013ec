"""A window that opens or closes in the middle of a block says exactly where."""

import time

import paths
import procfs
from harness import FAST_WINDOWS, FULL, TestCase, program, symbols
from paths import Edge
from recorder import attached
from target import running

INSTRUCTION_SIZE = 4


class WindowEdges(TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.target = self.enterContext(running(program("straight_line")))
        labels = symbols(program("straight_line"))
        self.block = range(labels["block_start"].start, labels["block_end"].start + 1)

    def test_edges_are_instructions_on_the_path(self) -> None:
        self.target.record(self.trace, FAST_WINDOWS, 1)
        inside = set()
        for stretch in paths.only_thread(paths.dump(self.trace)):
            assert stretch.start and stretch.end
            if stretch.start.address in self.block and stretch.branches:
                self.assertEqual(stretch.branches[0].source, self.block[-1])
            if stretch.end.address in self.block and stretch.branches:
                self.assertLessEqual(stretch.branches[-1].destination, stretch.end.address)
            inside |= {edge.address - self.block.start for edge in (stretch.start, stretch.end)
                       if edge.address in self.block}
        self.assertEqual({offset % INSTRUCTION_SIZE for offset in inside}, {0})
        self.assertGreater(len(inside), 2, "edges fall only at the ends of the block")

    def test_edges_are_where_the_kernel_saw_the_thread(self) -> None:
        with self.target.stopped():
            first = procfs.stopped_at(self.target.pid)
            recorder = self.enterContext(attached(self.target.pid, self.trace, FULL))
            time.sleep(0.5)  # lets the window open
        self.target.advance(0.1)
        with self.target.stopped():
            recorder.interrupted()
            last = procfs.stopped_at(self.target.pid)
        stretches = paths.only_thread(paths.dump(self.trace))
        self.assertEqual(stretches[0].start, Edge(first, "window"))
        self.assertEqual(stretches[-1].end and stretches[-1].end.address, last)


class FaultsAtEdges(TestCase):
    def test_fault_queued_behind_the_interrupt_has_a_native_address(self) -> None:
        with running(program("fault_context")) as target:
            target.record(self.trace, ("--window", "200us", "--every", "400us"), 2)
