"""PostgreSQL, under pgbench, a check of its books, and a client that keeps reconnecting."""

import hashlib
import os
import shutil
import signal
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedRWPair
from pathlib import Path
from random import Random

from scripts.processes import (Failure, Word, background, output_of, require, scratch_folder, tail,
                               wait_until)
from scripts.sysbench import MAX_SECONDS
from soak.servers.base import Server, Species, launched
from soak.servers.clients import Client, connection, expect, send

USER = "perch"
PORT = 5432  # only a part of the socket's name
PROTOCOL_VERSION = 3 << 16
TRANSACTIONS_A_SECOND = 100
LULL_CHANCE = 0.01
LULL_SECONDS = 4
ALARMS = r"WARNING|ERROR|FATAL|PANIC|TRAP|terminated by|exited with|could not"
SETTINGS = ("listen_addresses=", f"port={PORT}", "fsync=off", "shared_buffers=32MB", "jit=off",
            "restart_after_crash=off", "autovacuum_naptime=5s", "max_connections=20")
BOOKS = """SELECT (SELECT count(*) FROM pgbench_history),
                  (SELECT coalesce(sum(delta), 0) FROM pgbench_history),
                  (SELECT sum(abalance) FROM pgbench_accounts),
                  (SELECT sum(tbalance) FROM pgbench_tellers),
                  (SELECT sum(bbalance) FROM pgbench_branches)"""


def _last_row(stream: BufferedRWPair) -> list[str]:
    """Reads messages until the server is ready for a query."""
    row: list[str] = []
    while len(header := stream.read(5)) == 5:
        kind, length = struct.unpack("!cI", header)
        body = stream.read(length - 4)
        require(kind != b"E", f"the server reports {body!r}")
        if kind == b"Z":
            return row
        if kind == b"D":
            row, rest = [], body[2:]
            while rest:
                end = 4 + int.from_bytes(rest[:4], "big")
                row.append(rest[4:end].decode())
                rest = rest[end:]
    raise Failure("the server closed the connection")


def _with_length(body: bytes) -> bytes:
    return struct.pack("!I", 4 + len(body)) + body


class Visitor:
    """Makes a new connection, and so a new backend, for every query."""

    def __init__(self, folder: Path) -> None:
        self._socket = folder / f".s.PGSQL.{PORT}"
        self._random = Random(1)
        self._transactions = 0

    def _query(self, sql: str) -> list[str]:
        with connection(self._socket) as stream:
            send(stream, _with_length(struct.pack("!I", PROTOCOL_VERSION)
                                      + f"user\0{USER}\0database\0postgres\0\0".encode()))
            _last_row(stream)
            send(stream, b"Q" + _with_length(sql.encode() + b"\0"))
            row = _last_row(stream)
            send(stream, b"X" + _with_length(b""))
        return row

    def check_sorting(self) -> None:
        factor = self._random.randrange(1, 10_007)
        sql = (f"SELECT md5(string_agg(n::text, ',' ORDER BY n * {factor} % 10007)) "
               "FROM generate_series(1, 300) n")
        listing = ",".join(map(str, sorted(range(1, 301), key=lambda n: n * factor % 10_007)))
        expect(sql, self._query(sql), [hashlib.md5(listing.encode()).hexdigest()])

    def _count_balanced_transactions(self) -> int:
        """Each of pgbench's transactions adds one amount to all four tables."""
        count, *sums = self._query(BOOKS)
        expect(BOOKS, sums, sums[:1] * 4)
        return int(count)

    def check_books(self) -> None:
        before = self._count_balanced_transactions()
        wait_until(lambda: before > self._transactions
                   or self._count_balanced_transactions() > before, "pgbench commits")
        self._transactions = before


def _stir(server: Server, random: Random) -> None:
    """A reload signals every process. In a lull some sleep, which makes perch slow to detach."""
    server.process.send_signal(signal.SIGHUP)
    if random.random() < LULL_CHANCE:
        time.sleep(LULL_SECONDS)


def program(name: str) -> Path:
    versions = list(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    require(versions, "PostgreSQL is not installed")
    return max(versions, key=lambda path: float(path.parts[-3])).with_name(name)


def leave_root(folder: Path) -> list[Word]:
    """PostgreSQL refuses to run as root. Returns what to put before its commands."""
    if os.geteuid() != 0:
        return []
    shutil.chown(folder, "nobody")
    return ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--pdeathsig=KILL"]


@contextmanager
def _running_pgbench(server: Server) -> Iterator[None]:
    command: list[Word] = [program("pgbench"), "-h", server.folder, "-p", PORT, "-U", USER]
    output_of(*command, "--initialize", "--quiet", "postgres")
    log = server.folder / "pgbench.log"
    with (log.open("w") as output,
          background(*command, "--no-vacuum", "--client=2", f"--rate={TRANSACTIONS_A_SECOND}",
                     f"--time={MAX_SECONDS}", "postgres", stdout=output, stderr=output) as pgbench):

        def check() -> None:
            said = log.read_text(errors="replace")
            require(pgbench.poll() is None and "error" not in said,
                    f"pgbench failed:\n{tail(said)}")

        server.other_checks.append(check)
        yield
        check()


@contextmanager
def start() -> Iterator[Server]:
    with scratch_folder() as folder:
        as_user = leave_root(folder)
        output_of(*as_user, program("initdb"), "--no-sync", "--no-locale", "--auth=trust",
                  f"--username={USER}", folder / "data")
        command = [*as_user, program("postgres"), "-D", folder / "data", "-k", folder,
                   *(f"--{setting}" for setting in SETTINGS)]
        visitor, random = Visitor(folder), Random(1)
        with (launched(command, folder, "ready to accept", ALARMS, signal.SIGINT) as server,
              _running_pgbench(server),
              server.serving(Client(visitor.check_sorting, 0.04), Client(visitor.check_books, 1),
                             Client(lambda: _stir(server, random), 0.2))):
            yield server


SPECIES = Species("postgresql", start, has_workers=True)
