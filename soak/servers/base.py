"""What the soak needs of a server, and the parts that all servers are made of."""

import re
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import TimeoutExpired

from scripts.processes import (HANG_SECONDS, Failure, Process, Word, background, require, tail,
                               wait_until)
from soak.servers.clients import Client

EXCERPT_LINES = 30
SECONDS_TO_ABORT = 5


class Log:
    """A server's output. A line that matches `alarms` is a failure, once the server is up."""

    def __init__(self, path: Path, alarms: str) -> None:
        self._path = path
        self._alarms = re.compile(alarms)
        self._checked_bytes = 0

    def text(self) -> str:
        return self._path.read_text(errors="replace")

    def skip(self) -> None:
        self._checked_bytes = self._path.stat().st_size

    def check(self) -> None:
        with self._path.open("rb") as file:
            file.seek(self._checked_bytes)
            news = file.read().rpartition(b"\n")[0]
        lines = news.decode(errors="replace").splitlines()
        for number, line in enumerate(lines):
            if self._alarms.search(line):
                raise Failure("the server logged:\n" + "\n".join(lines[number:][:EXCERPT_LINES]))
        self._checked_bytes += len(news)


@dataclass
class Server:
    process: Process
    folder: Path
    log: Log
    clients: list[Client] = field(default_factory=list)
    other_checks: list[Callable[[], None]] = field(default_factory=list)

    @property
    def pid(self) -> int:
        return self.process.pid

    def check_health(self) -> None:
        self.log.check()
        if self.process.poll() is not None:
            raise Failure(f"the server exited with {self.process.returncode}:\n"
                          + tail(self.log.text()))
        for client in self.clients:
            client.check()

    def _await_rounds(self, clients: list[Client]) -> None:
        goals = [(client, client.rounds_begun) for client in clients]

        def have_finished_a_new_round() -> bool:
            self.check_health()
            return all(client.rounds_done > begun for client, begun in goals)

        wait_until(have_finished_a_new_round, "the server answers all its clients")

    def check(self) -> None:
        """Fails unless all answers so far were right, and more of them keep coming."""
        self._await_rounds([client for client in self.clients if client.is_frequent])
        for check in self.other_checks:
            check()

    @contextmanager
    def serving(self, *clients: Client) -> Iterator[None]:
        self.clients += clients
        for client in clients:
            client.start()
        try:
            yield
            self._await_rounds(self.clients)
        finally:
            for client in clients:
                client.stop()
        for client in clients:
            client.join()
        self.check_health()


@dataclass(frozen=True)
class Species:
    name: str
    start: Callable[[], AbstractContextManager[Server]]
    is_native: bool = True  # as opposed to a language's runtime
    has_workers: bool = False
    handlers_read_pc: bool = False


@contextmanager
def launched(command: list[Word], folder: Path, ready: str, alarms: str,
             ending: signal.Signals = signal.SIGTERM) -> Iterator[Server]:
    """Runs a server that logs `ready` when it is. At the `ending` signal it must exit with 0."""
    path = folder / "server.log"
    with (path.open("a") as output,
          background(*command, stdout=output, stderr=output, cwd=folder) as process):
        server = Server(process, folder, Log(path, alarms))

        def is_ready() -> bool:
            require(process.poll() is None, f"{command} did not start:\n{tail(server.log.text())}")
            return ready in server.log.text()

        try:
            wait_until(is_ready, "the server starts")
            server.log.skip()
            yield server
        finally:
            # Also after a failure: only the server can end its workers and free its shared memory.
            process.send_signal(ending)
            with suppress(TimeoutExpired):
                process.wait(SECONDS_TO_ABORT)
        status = process.wait(HANG_SECONDS)
        require(status == 0, f"the server shut down with {status}:\n{tail(server.log.text())}")
