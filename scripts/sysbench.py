"""An OLTP load on a private MariaDB."""

import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from scripts.mariadb import DATABASE, Server, Session
from scripts.processes import Process, Word, background, output_of, require, tail, wait_until

TABLES = [f"sbtest{number}" for number in range(1, 5)]
TABLE_ROWS = 10_000
MAX_SECONDS = 7200


@dataclass(frozen=True)
class Reading:
    """How many transactions had been committed at some time."""

    commits: int
    time: float

    def rate_since(self, earlier: "Reading") -> float:
        return (self.commits - earlier.commits) / (self.time - earlier.time)


class Load:
    def __init__(self, process: Process, log: Path, session: Session) -> None:
        self._process = process
        self._log = log
        self._session = session

    @property
    def pid(self) -> int:
        return self._process.pid

    def check(self) -> None:
        """sysbench retries after a deadlock, and gives up at any other error."""
        log = self._log.read_text(errors="replace")
        require(self._process.poll() is None and "FATAL" not in log and "ALERT" not in log,
                f"sysbench failed:\n{tail(log)}")

    def reading(self) -> Reading:
        self.check()
        [(_, commits)] = self._session.query("SHOW GLOBAL STATUS LIKE 'Com_commit'")
        return Reading(int(commits), time.monotonic())

    def throughput(self, seconds: float) -> float:
        """Transactions a second, over the coming seconds."""
        start = self.reading()
        time.sleep(seconds)
        return self.reading().rate_since(start)

    def wait_for_commits(self, count: int) -> None:
        goal = self.reading().commits + count
        wait_until(lambda: self.reading().commits >= goal, f"{count} more transactions commit")

    def pause(self) -> None:
        self._process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._process.send_signal(signal.SIGCONT)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.pause()
        try:
            yield
        finally:
            self.resume()


@contextmanager
def running_load(server: Server, test: str, threads: int = 4, rate: int = 0,
                 options: Sequence[str] = (), warm_up: int = 2000) -> Iterator[Load]:
    """Fills the tables and keeps one of sysbench's tests running, warmed up and without error.

    The rate is in transactions a second, or 0 for as many as the server can take. The warm-up
    is in transactions.
    """
    command: list[Word] = [
        "sysbench", test, "--db-driver=mysql", f"--mysql-socket={server.socket}",
        "--mysql-user=root", f"--mysql-db={DATABASE}", f"--tables={len(TABLES)}",
        f"--table-size={TABLE_ROWS}", "--rand-seed=1", *options,
    ]
    output_of(*command, "prepare")
    log = server.folder / "sysbench.log"
    with (server.session() as session, log.open("w") as output,
          background(*command, f"--threads={threads}", f"--rate={rate}", f"--time={MAX_SECONDS}",
                     "run", stdout=output, stderr=output) as process):
        load = Load(process, log, session)
        load.wait_for_commits(rate or warm_up)
        yield load
        load.check()
