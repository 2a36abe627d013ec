"""What the suites have in common: a command whose tests each end in an outcome."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from scripts.processes import Word

Outcomes = dict[str, str]  # by the name of the test

PASSED = "passed"
SKIPPED = "skipped"


@dataclass(frozen=True)
class Subject(ABC):
    name: str

    @property
    @abstractmethod
    def timeout(self) -> float:
        """The seconds after which it counts as hung."""

    @abstractmethod
    def command(self, folder: Path) -> list[Word]:
        """It runs in that folder, which is empty and its own."""

    @abstractmethod
    def outcomes(self, folder: Path, status: int, output: str) -> Outcomes:
        """Reads what the command left. Its own name stands for the command as a whole."""

    @abstractmethod
    def missing_workers(self, traced_commands: list[str]) -> str | None:
        """Given the processes that have branches in the trace, says which others should."""
