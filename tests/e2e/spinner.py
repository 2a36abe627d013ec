"""A running process to attach to."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from harness import HANG_SECONDS, Process, Word, background, program, require


def end(spinner: Process) -> None:
    spinner.communicate(timeout=HANG_SECONDS)
    require(spinner.returncode == 0, f"the target exited with {spinner.returncode}")


@contextmanager
def spinning(*command: Word) -> Iterator[Process]:
    """Runs `spin`, or a command that leads to it, and checks that it ends well."""
    with background(*(command or [program("spin")]), stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE) as spinner:
        require(spinner.stdout and spinner.stdout.readline() == "ready\n", "spin did not start")
        yield spinner
        if spinner.returncode is None:
            end(spinner)
