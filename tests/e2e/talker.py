"""A program that answers each line of its input with a line."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from harness import HANG_SECONDS, Process, Word, background, require


@dataclass(frozen=True)
class Talker:
    process: Process

    @property
    def pid(self) -> int:
        return self.process.pid

    def hear(self) -> str:
        assert self.process.stdout
        line: str = self.process.stdout.readline()
        require(line, "the program ended early")
        return line

    def ask(self) -> str:
        print(file=self.process.stdin, flush=True)
        return self.hear()


@contextmanager
def talking(*command: Word) -> Iterator[Talker]:
    """The program must end well when its input does."""
    with background(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Talker(process)
        process.communicate(timeout=HANG_SECONDS)
        require(process.returncode == 0, f"the program ended with status {process.returncode}")
