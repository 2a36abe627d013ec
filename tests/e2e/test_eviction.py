"""A cache that is far too small stays within its size, and the trace stays exact."""

from collections import Counter
from pathlib import Path

import paths
import procfs
from harness import (FULL, TestCase, Word, output_of, perch_path, program, require_root, sound_info,
                     symbols)
from talker import talking

ROUNDS = 2
MIB = 1 << 20
SMALL = ("--cache-size", "1M")
MOST_BESIDES = 1.3 * MIB  # two lookup tables, the runtime and the routines


def code_memory(front: int) -> int:
    require_root()
    files = {inode: file for pid in procfs.children(front)
             for inode, file in procfs.code_files(pid).items()}
    (file,) = files.values()
    return Path(file).stat().st_blocks * 512


class Eviction(TestCase):
    def run_thicket(self, *options: Word) -> int:
        """Returns the memory of the code file."""
        with talking(perch_path(), "record", "-q", "--cold", *FULL, *options, "-o", self.trace,
                     "--", program("thicket")) as talker:
            answers = "".join(talker.ask() for _ in range(ROUNDS))
            memory = code_memory(talker.pid)
        self.assertEqual(answers, output_of(program("thicket"), input="\n" * ROUNDS))
        facts = sound_info(self.trace)
        self.assertEqual((facts["lost"], sum(facts["gaps"].values())), (0, 0), facts)
        return memory

    def own(self, counts: Counter[paths.Branch]) -> Counter[paths.Branch]:
        """Leaves out the C library, whose path depends on scheduling."""
        parts = [place for name, place in symbols(program("thicket")).items()
                 if name.startswith(("part_", "thicket_"))]
        code = range(min(part.start for part in parts), max(part.stop for part in parts))
        return Counter({branch: count for branch, count in counts.items() if branch.source in code})

    def traced(self) -> Counter[paths.Branch]:
        threads = paths.dump(self.trace).values()
        return self.own(Counter(branch for thread in threads for branch in paths.joined(thread)))

    def test_threads_in_a_small_cache(self) -> None:
        self.assertGreater(self.run_thicket("--cache-size", "16M"), 2 * MIB + MOST_BESIDES)
        expected = self.traced()
        self.assertGreater(expected.total(), 100_000)

        self.assertLess(self.run_thicket(*SMALL), MIB + MOST_BESIDES)
        self.assertTrue(self.traced() == expected, "the paths differ")
        self.run_thicket(*SMALL, "--edges")
        self.assertTrue(self.own(paths.counts(self.trace)) == expected, "the counts differ")
