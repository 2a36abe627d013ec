"""Runs programs/tally_tool.c, which counts the entries and returns of functions."""

import re
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import procfs
from harness import (HANG_SECONDS, Process, Word, background, complaint_of, perch_path, program,
                     require, succeed, wait_until)
from recorder import Refused


@dataclass(frozen=True)
class Outcome:
    counts: dict[str, int]
    was_native: bool

    @staticmethod
    def of(output: str, messages: str) -> "Outcome":
        return Outcome({name: int(count) for name, count in re.findall(r"(\w+): (\d+)", output)},
                       "natively, with patches" in messages)


@dataclass(frozen=True)
class Tool:
    process: Process

    def controller(self) -> int:
        (pid,) = procfs.children(self.process.pid)
        return pid

    def finished(self) -> Outcome:
        output, messages = self.process.communicate(timeout=HANG_SECONDS)
        if self.process.returncode == 1:
            raise Refused(complaint_of(messages))
        require(self.process.returncode == 0, f"perch failed:\n{messages}")
        return Outcome.of(output, messages)

    def interrupted(self) -> Outcome:
        self.process.send_signal(signal.SIGINT)
        return self.finished()


def tool(names: str, *options: str) -> tuple[Word, ...]:
    return "-t", ",".join((str(program("tally_tool.so")), f"name={names}", *options))


def launch(command: Sequence[Word], names: str, *options: str,
           flags: Sequence[Word] = ()) -> Outcome:
    """The counts have what the command has printed in that form too."""
    result = succeed(perch_path(), "run", *flags, *tool(names, *options), "--", *command)
    return Outcome.of(result.stdout, result.stderr)


@contextmanager
def attached(pid: int, names: str, *options: str, prefix: Sequence[Word] = ()) -> Iterator[Tool]:
    """Yields once perch has put its memory in the target, or has ended."""
    with background(*prefix, perch_path(), "run", *tool(names, *options), "-p", pid,
                    stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        wait_until(lambda: process.poll() is not None or procfs.has_perch_mapped(pid),
                   "perch attached")
        yield Tool(process)
