"""Runs tools on the program `subject`, with its output and theirs kept apart."""

import re
import select
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import procfs
from harness import (HANG_SECONDS, Process, TestCase, Word, background, perch_path, program,
                     require, succeed, wait_until)
from spinner import spinning

THREADS = 8  # of a crowd


def numbers_in(text: str) -> dict[str, int]:
    return {name: int(number) for name, number in re.findall(r"(?m)^(\w+): (-?\d+)$", text)}


def subject(*words: Word) -> tuple[Word, ...]:
    return (program("subject"), *words)


def witness(*options: str) -> str:
    return ",".join([str(program("witness.so")), *options])


def ask(server: Process, rounds: int) -> int:
    """Has `subject serve` run a crowd, and returns how often it has ever called `leaf`."""
    print(rounds, file=server.stdin, flush=True)
    assert server.stdout
    require(select.select([server.stdout], [], [], HANG_SECONDS)[0], "hang: the target is stuck")
    return numbers_in(server.stdout.readline())["leaves"]


@dataclass(frozen=True)
class Outcome:
    own: str
    told: str
    warnings: str

    @property
    def known(self) -> dict[str, int]:
        return numbers_in(self.own)

    @property
    def counted(self) -> dict[str, int]:
        return numbers_in(self.told)


class ToolCase(TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.output = self.folder / "output"

    def executable(self) -> Path:
        return perch_path()

    def command_line(self, *tools: Word) -> list[Word]:
        return [self.executable(), "run", "-q", "-o", self.output,
                *(word for tool in tools for word in ("-t", tool))]

    def observe(self, command: Sequence[Word], *tools: Word,
                options: Sequence[Word] = ()) -> Outcome:
        result = succeed("setarch", "-R", *self.command_line(*tools), *options, "--", *command,
                         cwd=self.folder)
        self.assertRegex(result.stderr, r"\A(perch: warning: pid \d+ runs from the cache.*\n)*\Z")
        return Outcome(result.stdout, self.output.read_text(), result.stderr)

    def told(self) -> str:
        return procfs.read(self.output)

    @contextmanager
    def attached(self, question: str, *tools: Word, options: Sequence[Word] = (),
                 command: Sequence[Word] = ()) -> Iterator[Process]:
        """Yields the target once a window has opened. It must be left as it was."""
        self.output.unlink(missing_ok=True)
        with spinning(*(command or subject("serve"))) as target:
            code = procfs.code(target.pid)
            with background(*self.command_line(witness("events", question), *tools), *options,
                            "-p", target.pid) as running:
                wait_until(lambda: "event open" in self.told() or running.poll() is not None,
                           "a window opened")
                yield target
                running.terminate()
                self.assertEqual(running.wait(HANG_SECONDS), 0)
            procfs.require_no_trace_of_perch(target.pid)
            require(procfs.code(target.pid) == code, "the target's code was left changed")
