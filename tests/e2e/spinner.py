"""A running process to attach to."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from harness import HANG_SECONDS, Process, Word, background, program, require

PTRACE_SEIZE = 0x4206


def send_line(process: Process) -> None:
    print(file=process.stdin, flush=True)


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


@contextmanager
def traced_by_another(pid: int) -> Iterator[int]:
    """Yields the pid of a tracer that never stops the process."""
    script = (f"import ctypes, sys; assert ctypes.CDLL(None).ptrace({PTRACE_SEIZE}, {pid}, None, "
              "None) == 0; print('ready', flush=True); sys.stdin.read()")
    with spinning(sys.executable, "-c", script) as tracer:
        yield tracer.pid
