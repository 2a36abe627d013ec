"""MariaDB under one long-running oltp_read_only, with the times of all its transactions."""

import os
import struct
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bench.meters import Stopwatch, cpu_seconds
from bench.programs import WORKLOADS
from bench.windows import Span
from scripts.mariadb import Server, private_server
from scripts.processes import HANG_SECONDS, Word, output_of
from scripts.sysbench import Load, running_load

CPUS = 2
WARM_UP_TRANSACTIONS = 500
SETTLING_SECONDS = 0.2
LOG_ENTRY = struct.Struct("4l")


class Transactions:
    """The log that logged_oltp.lua writes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._all: list[Span] = []  # by their end

    def update(self) -> None:
        with self._path.open("rb") as file:
            file.seek(len(self._all) * LOG_ENTRY.size)
            news = file.read()
        whole = news[:len(news) - len(news) % LOG_ENTRY.size]
        self._all += (Span(start + start_ns / 1e9, end + end_ns / 1e9)
                      for start, start_ns, end, end_ns in LOG_ENTRY.iter_unpack(whole))
        self._all.sort(key=lambda each: each.end)

    def _first_ending_from(self, time: float) -> int:
        return bisect_left(self._all, time, key=lambda each: each.end)

    def ending_in(self, span: Span) -> list[Span]:
        return self._all[self._first_ending_from(span.start):self._first_ending_from(span.end)]

    def touching(self, span: Span) -> list[Span]:
        """Those that take longer than a minute are missed."""
        return [each for each in self.ending_in(Span(span.start, span.end + 60))
                if each.start < span.end]

    def rate(self, *spans: Span) -> float:
        return (sum(len(self.ending_in(span)) for span in spans)
                / sum(span.seconds for span in spans))


def microseconds(transactions: Sequence[Span]) -> list[int]:
    return [round(each.seconds * 1e6) for each in transactions]


def _confine(pid: int, cpus: set[int]) -> None:
    for name in os.listdir(f"/proc/{pid}/task"):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(name), cpus)


@dataclass(frozen=True)
class Stretch:
    span: Span
    load_cpu: float  # seconds, of the server and the client
    perch_cpu: float


@dataclass(frozen=True)
class Database:
    """The load stands still outside `running`, and `transactions` is up to date there."""

    server: Server
    load: Load
    transactions: Transactions

    @contextmanager
    def running(self) -> Iterator[None]:
        self.load.resume()
        try:
            time.sleep(SETTLING_SECONDS)
            yield
        finally:
            self.load.pause()
        self.load.check()
        self.transactions.update()

    @contextmanager
    def apart(self) -> Iterator[None]:
        """The server has one CPU, and its client the other."""
        cpus = os.sched_getaffinity(0)
        _confine(self.server.pid, {min(cpus)})
        _confine(self.load.pid, {max(cpus)})
        try:
            yield
        finally:
            _confine(self.server.pid, cpus)
            _confine(self.load.pid, cpus)

    def _stretch(self, action: Callable[[], object]) -> Stretch:
        def load_cpu() -> float:
            return cpu_seconds(self.server.pid) + cpu_seconds(self.load.pid)

        before = load_cpu()
        with Stopwatch() as watch:
            action()
        return Stretch(watch.span, load_cpu() - before, watch.cpu_seconds)

    def left_alone(self, seconds: float) -> Stretch:
        return self._stretch(lambda: time.sleep(seconds))

    def under(self, perch: Sequence[Word], seconds: float) -> Stretch:
        """From the start of the command to its exit."""
        return self._stretch(lambda: output_of(*perch, timeout=seconds + HANG_SECONDS))


@contextmanager
def _few_cpus() -> Iterator[None]:
    """The load keeps them busy, so the time that perch takes is time that the load loses."""
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cpus)[:CPUS])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cpus)


@contextmanager
def database(launcher: Sequence[Word] = (),
             warm_up: int = WARM_UP_TRANSACTIONS) -> Iterator[Database]:
    with _few_cpus(), private_server(launcher) as server:
        log = server.folder / "transactions"
        with running_load(server, str(WORKLOADS / "logged_oltp.lua"),
                          options=[f"--transaction-log={log}"],
                          warm_up=warm_up) as load:
            time.sleep(2)  # InnoDB is still writing the new tables
            load.pause()
            yield Database(server, load, Transactions(log))
