"""A process that has children on demand."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from harness import HANG_SECONDS, Process, Word, background, program, require


class Shell:
    def __init__(self, process: Process, lifeline: int) -> None:
        self.process = process
        self.pid = process.pid
        self.jobs: list[int] = []
        self._lifeline = lifeline

    def start(self, *command: Word) -> int:
        """Runs `spin`, or a command that behaves like it, and returns its pid once it is ready."""
        assert self.process.stdin and self.process.stdout
        words = shlex.join(map(str, command or [program("spin")]))
        print(f"{words} <&{self._lifeline} & echo $!", file=self.process.stdin, flush=True)
        pid, ready = sorted(self.process.stdout.readline() for _ in range(2))
        require(ready == "ready\n", f"{words} did not start")
        self.jobs.append(int(pid))
        return int(pid)


@contextmanager
def open_shell() -> Iterator[Shell]:
    """The jobs end with the block, and must end well."""
    reading, writing = os.pipe()
    with (open(reading), open(writing, "w") as lifeline,
          background("bash", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                     pass_fds=[reading]) as process):
        shell = Shell(process, reading)
        yield shell
        lifeline.close()
        process.communicate("".join(f"wait {job} || exit\n" for job in shell.jobs), HANG_SECONDS)
        require(process.returncode == 0, f"a job or its shell ended with {process.returncode}")
