"""The program `shop`, waiting to be told to work."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import HANG_SECONDS, Process, background, require


class Shop:
    def __init__(self, process: Process) -> None:
        self.process = process
        self.pid = process.pid

    def _ask(self, line: str) -> str:
        assert self.process.stdin and self.process.stdout
        print(line, file=self.process.stdin, flush=True)
        return self.process.stdout.readline()

    def work(self) -> None:
        require(self._ask("work"), "the program has ended")

    def semaphore(self) -> int:
        return int(self._ask(""))


@contextmanager
def waiting(program: Path, *arguments: str) -> Iterator[Shop]:
    """It ends with the block, and must end well."""
    with background(program, *arguments, "wait", stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE) as process:
        require(process.stdout and process.stdout.readline() == "ready\n", "it did not start")
        yield Shop(process)
        process.communicate(timeout=HANG_SECONDS)
        require(process.returncode == 0, f"the program ended with {process.returncode}")
