"""Clients that know the right answers, each in a thread of its own."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedRWPair
from pathlib import Path

from scripts.processes import HANG_SECONDS, Failure

FREQUENT_SECONDS = 0.1


class Client(threading.Thread):
    """Does rounds of work with a rest between them, until one raises an exception."""

    def __init__(self, work: Callable[[], None], rest_seconds: float) -> None:
        super().__init__(name=work.__qualname__, daemon=True)
        self.rounds_begun = 0
        self.rounds_done = 0
        self.is_frequent = rest_seconds <= FREQUENT_SECONDS
        self._work = work
        self._rest_seconds = rest_seconds
        self._ending = threading.Event()
        self._error: Exception | None = None

    def run(self) -> None:
        try:
            while not self._ending.wait(self._rest_seconds):
                self.rounds_begun += 1
                self._work()
                self.rounds_done += 1
        except Exception as error:
            self._error = error

    def stop(self) -> None:
        self._ending.set()

    def check(self) -> None:
        if self._error:
            raise Failure(f"client {self.name}: {type(self._error).__name__}: {self._error}")


@contextmanager
def connection(path: Path) -> Iterator[BufferedRWPair]:
    with socket.socket(socket.AF_UNIX) as link:
        link.settimeout(HANG_SECONDS)
        link.connect(str(path))
        stream = link.makefile("rwb")
        try:
            yield stream
        finally:
            link.shutdown(socket.SHUT_RDWR)  # which wakes a client that waits for an answer
            with suppress(OSError):
                stream.close()


def send(stream: BufferedRWPair, message: bytes) -> None:
    stream.write(message)
    stream.flush()


def expect(question: object, answer: object, expected: object) -> None:
    if answer != expected:
        raise Failure(f"wrong answer to {question!r:.300}:\n{answer!r:.300}\n"
                      f"instead of\n{expected!r:.300}")
