"""Child processes and scratch folders that do not outlive a script, however it ends."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

Word = str | int | Path
Process = subprocess.Popen[str]

SLOWDOWN = int(os.environ.get("TEST_SLOWDOWN", 1))  # of an emulated machine
HANG_SECONDS = 120 * SLOWDOWN


class Failure(Exception):
    """Something went wrong, and the message says all that the user needs."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


def run_script(main: Callable[[], None]) -> NoReturn:
    """Runs `main` such that a request to end unwinds it, and exits."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        main()
    except (Failure, subprocess.TimeoutExpired) as failure:
        sys.exit(f"FAILED: {failure}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    sys.exit(0)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="perch-") as folder:
        yield Path(folder)


@contextmanager
def background(*command: Word, **options: Any) -> Iterator[Process]:
    """Starts a command, and kills it and its children after the block. Ctrl-C does not reach it.

    The options are those of subprocess.Popen. Only the main thread may call this.
    """
    words = ["setpriv", "--pdeathsig", "KILL", "--", *map(str, command)]
    defaults: dict[str, Any] = {"stdin": subprocess.DEVNULL, "errors": "backslashreplace"}
    with subprocess.Popen(words, text=True, process_group=0, **(defaults | options)) as process:
        try:
            yield process
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def output_of(*command: Word, timeout: float | None = HANG_SECONDS) -> str:
    """Runs a command that must succeed."""
    with background(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        output, complaints = process.communicate(timeout=timeout)
    require(process.returncode == 0,
            f"{' '.join(map(str, command))} exited with {process.returncode}:\n"
            f"{tail(output + complaints)}")
    return output


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + HANG_SECONDS
    while not condition():
        require(time.monotonic() < deadline, f"waited {HANG_SECONDS} s in vain until {what}")
        time.sleep(0.01)


def tail(text: str) -> str:
    return "\n".join(text.splitlines()[-40:])
