"""What all rows share: perch, a scratch folder, and the user's choices."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scripts.perch import Perch


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Choices:
    """Where one is None, each row has a default of its own."""

    programs: Sequence[str] | None = None
    modes: Sequence[str] | None = None
    rounds: int | None = None
    slow_rounds: int | None = None
    seconds: float | None = None
    scale: float = 1
    attachments: int = 100
    quick: bool = False
    timing_only: bool = False


@dataclass(frozen=True)
class Rig:
    perch: Perch
    folder: Path
    inputs: Path
    choices: Choices

    @property
    def trace(self) -> Path:
        return self.folder / "bench.trace"

    @property
    def samples(self) -> Path:
        return self.folder / "perf.data"

    def rounds(self, usual: int, quick: int) -> int:
        return self.choices.rounds or (quick if self.choices.quick else usual)

    def slow_rounds(self, usual: int, quick: int) -> int:
        return self.choices.slow_rounds or (quick if self.choices.quick else usual)

    def seconds(self, usual: float, quick: float) -> float:
        return self.choices.seconds or (quick if self.choices.quick else usual)
