"""A private MariaDB: its own data folder, a unix socket, and nothing of the system's set-up."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from scripts.processes import (HANG_SECONDS, Failure, Process, Word, background, output_of,
                               require, scratch_folder, tail, wait_until)

SERVER = Path("/usr/sbin/mariadbd")
DATABASE = "perch"

Row = tuple[str, ...]


class Session:
    """One connection. Any error ends it."""

    END = "end of the answer"

    def __init__(self, client: Process) -> None:
        assert client.stdin and client.stdout
        self._questions = client.stdin
        self._answers = client.stdout

    def query(self, sql: str) -> list[Row]:
        with suppress(BrokenPipeError):  # then the answer ends early, and may say why
            os.write(self._questions.fileno(), f"{sql}; SELECT '{self.END}';\n".encode())
        rows: list[Row] = []
        while line := self._answers.readline():
            if line == self.END + "\n":
                return rows
            rows.append(tuple(line.removesuffix("\n").split("\t")))
        raise Failure(f"MariaDB failed on {sql[:200]!r}: {rows[-1:]}")


@dataclass(frozen=True)
class Server:
    process: Process
    folder: Path

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def socket(self) -> Path:
        return self.folder / "socket"

    @property
    def log(self) -> Path:
        return self.folder / "server.log"

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            raise Failure(f"MariaDB exited with {self.process.returncode}:\n"
                          + tail(self.log.read_text(errors="replace")))

    @contextmanager
    def session(self, database: str = DATABASE) -> Iterator[Session]:
        with background("mariadb", "--no-defaults", "--protocol=socket", f"--socket={self.socket}",
                        "--user=root", "--batch", "--skip-column-names", "--unbuffered",
                        "--skip-reconnect", database, stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as client:
            yield Session(client)


def _wait_for_start(server: Server) -> None:
    def is_ready() -> bool:
        server.check_alive()
        return "ready for connections" in server.log.read_text(errors="replace")

    wait_until(is_ready, "MariaDB starts")
    with server.session("mysql") as session:
        session.query(f"CREATE DATABASE {DATABASE}")


def _shut_down(server: Server) -> None:
    server.process.terminate()
    status = server.process.wait(HANG_SECONDS)
    require(status == 0, f"MariaDB shut down with {status}:\n"
            + tail(server.log.read_text(errors="replace")))


@contextmanager
def private_server(launcher: Sequence[Word] = ()) -> Iterator[Server]:
    """A running server. If the block succeeds, the server must also shut down cleanly.

    The launcher goes before the server's command, and must keep its pid. Such a server is just
    killed, since under DynamoRIO it does not end at SIGTERM.
    """
    with scratch_folder() as folder:
        options = ["--no-defaults", f"--datadir={folder / 'data'}", f"--tmpdir={folder}",
                   "--innodb-log-file-size=64M"]
        # With --user this would change the owner of files in the system's plugin folder.
        # With --force it does without a host name that resolves.
        output_of("mariadb-install-db", *options, "--auth-root-authentication-method=normal",
                  "--skip-test-db", "--skip-name-resolve", "--force")
        # Commits do not wait for the disk, so that the load is on the CPU.
        options += ["--skip-networking", f"--socket={folder / 'socket'}",
                    f"--pid-file={folder / 'pid'}", "--innodb-flush-log-at-trx-commit=2",
                    *(["--user=root"] if os.geteuid() == 0 else [])]
        with ((folder / "server.log").open("w") as log,
              background(*launcher, SERVER, *options, stdout=log, stderr=log) as process):
            server = Server(process, folder)
            _wait_for_start(server)
            try:
                yield server
            except Failure:
                server.check_alive()  # its death is the better explanation
                raise
            server.check_alive()
            if not launcher:
                _shut_down(server)
