"""Runs a command under the oracle and under perch, with all that it can see kept the same."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass
from pathlib import Path

import paths
from harness import Word, output_of, perch_path, program, require, sound_info

STEPPING_HANG_SECONDS = 900


@dataclass(frozen=True)
class Run:
    output: str
    threads: paths.Threads


@dataclass(frozen=True)
class Subject:
    """A command that takes the same path in every run. Its files go in `folder`."""

    folder: Path
    command: Sequence[Word]

    def step(self) -> Run:
        listing = self.folder / "oracle.txt"
        output = self._run_under(program("single_step"), listing)
        return Run(output, paths.parse(listing.read_text()))

    def record(self, *options: Word, gaps: Set[str] = frozenset()) -> Run:
        """The trace must miss nothing, but for gaps with just these reasons."""
        trace = self.folder / "subject.trace"
        output = self._run_under(perch_path(), "record", "--full", *options, "-o", trace, "--")
        facts = sound_info(trace)
        reasons = {reason for reason, count in facts["gaps"].items() if count}
        require(facts["lost"] == 0 and reasons == gaps, f"not exact: {facts}")
        threads = paths.dump(trace)
        dumped = sum(len(paths.joined(stretches)) for stretches in threads.values())
        require(facts["branches"] == dumped, f"the dump has {dumped} branches, but: {facts}")
        return Run(output, threads)

    def count(self, *options: Word) -> Counter[paths.Branch]:
        trace = self.folder / "subject.trace"
        self._run_under(perch_path(), "record", "--full", "--edges", *options, "-o", trace, "--")
        sound_info(trace)
        return paths.counts(trace)

    def _run_under(self, *tracer: Word) -> str:
        return output_of("setarch", "-R", *tracer, *self.command, cwd=self.folder,
                         timeout=STEPPING_HANG_SECONDS)
