"""The processes that perch attaches to, each with a heartbeat."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.pauses.compiler import build
from bench.pauses.heartbeat import Heartbeat, heartbeat_in
from scripts import sysbench
from scripts.mariadb import DATABASE, SERVER, Server, private_server
from scripts.processes import background, require

OLTP_TEST = "oltp_read_write"
CLIENTS = 4
LIMITED_SHARE = 0.4  # of the saturated throughput
CROWD_THREADS = 3000
CROWD_MAPPINGS = 50_000


@dataclass(frozen=True)
class Target:
    pid: int
    heartbeat: Heartbeat
    waking_threads: frozenset[int] = frozenset()  # those that a full trace must have


@contextmanager
def _limited_load(server: Server, rate: int) -> Iterator[None]:
    """Needs sysbench's tables."""
    log = server.folder / "limited.log"
    with (server.session() as session, log.open("w") as output,
          background("sysbench", OLTP_TEST, "--db-driver=mysql", f"--mysql-socket={server.socket}",
                     "--mysql-user=root", f"--mysql-db={DATABASE}",
                     f"--tables={len(sysbench.TABLES)}", f"--table-size={sysbench.TABLE_ROWS}",
                     f"--threads={CLIENTS}", f"--rate={rate}", f"--time={sysbench.MAX_SECONDS}",
                     "run", stdout=output, stderr=output) as process):
        load = sysbench.Load(process, log, session)
        load.wait_for_commits(rate)
        yield
        load.check()


@contextmanager
def saturated_mariadb(folder: Path) -> Iterator[Target]:
    with (heartbeat_in(SERVER.name, folder) as heartbeat, private_server() as server,
          sysbench.running_load(server, OLTP_TEST, CLIENTS)):
        yield Target(server.pid, heartbeat)


@contextmanager
def limited_mariadb(folder: Path) -> Iterator[Target]:
    with heartbeat_in(SERVER.name, folder) as heartbeat, private_server() as server:
        with sysbench.running_load(server, OLTP_TEST, CLIENTS) as load:
            capacity = load.throughput(2)
        with _limited_load(server, max(1, round(LIMITED_SHARE * capacity))):
            yield Target(server.pid, heartbeat)


@contextmanager
def crowd(folder: Path) -> Iterator[Target]:
    program = build("crowd", folder)
    with (heartbeat_in(program.name, folder) as heartbeat,
          background(program, CROWD_THREADS, CROWD_MAPPINGS, stdin=subprocess.PIPE,
                     stdout=subprocess.PIPE) as process):
        assert process.stdout
        require(process.stdout.readline(), "the crowd did not start")
        threads = {int(task.name) for task in Path(f"/proc/{process.pid}/task").iterdir()}
        yield Target(process.pid, heartbeat, frozenset(threads - {process.pid}))
        require(process.poll() is None, f"the crowd exited with {process.returncode}")
