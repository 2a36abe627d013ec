"""A running `perch record`: the front, and its child the controller."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from scripts.processes import HANG_SECONDS, Process, Word, background, require
from soak import tree


class Recorder:
    def __init__(self, front: Process, controller: int | None) -> None:
        self._front = front
        self._controller = controller  # a pidfd, or None if it ended before it was seen

    def has_ended(self) -> bool:
        """Whether both processes have."""
        return self._front.poll() is not None and (
            self._controller is None or bool(select.select([self._controller], [], [], 0)[0]))

    def wait_until_it_says(self, words: str) -> None:
        """What is read here is missing from the result of wait()."""
        assert self._front.stderr
        said = b""
        while words.encode() not in said:
            is_ready = select.select([self._front.stderr], [], [], HANG_SECONDS)[0]
            more = os.read(self._front.stderr.fileno(), 4096) if is_ready else b""
            require(more, f"perch never said '{words}':\n{said!r}")
            said += more

    def interrupt(self) -> None:
        self._front.send_signal(signal.SIGINT)

    def kill_front(self) -> None:
        self._front.kill()

    def kill_controller(self) -> None:
        if self._controller is not None:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(self._controller, signal.SIGKILL)

    def wait(self, seconds: float = 0) -> tuple[int, str]:
        """Waits for both processes. Returns the front's status, and what they said."""
        _, complaints = self._front.communicate(timeout=seconds + HANG_SECONDS)
        return self._front.returncode, complaints

    def require_success(self, seconds: float = 0) -> None:
        status, complaints = self.wait(seconds)
        require(status == 0, f"perch record exited with {status}:\n{complaints}")


def _open_controller(front: Process) -> int | None:
    while front.poll() is None:
        for child in tree.children(front.pid):
            with suppress(ProcessLookupError):
                return os.pidfd_open(child)
        time.sleep(0.0002)
    return None


@contextmanager
def started(command: list[Word]) -> Iterator[Recorder]:
    """The block begins once there is a controller. By then the front handles its signals."""
    with background(*command, stderr=subprocess.PIPE) as front, ExitStack() as cleanup:
        controller = _open_controller(front)
        if controller is not None:
            cleanup.callback(os.close, controller)
        yield Recorder(front, controller)
