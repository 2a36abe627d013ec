"""The processes that perch attaches to, each with a heartbeat."""

import math
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.pauses.compiler import build
from bench.pauses.heartbeat import Heartbeat, heartbeat_in
from scripts import sysbench
from scripts.mariadb import SERVER, private_server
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
def saturated_mariadb(folder: Path) -> Iterator[Target]:
    with (heartbeat_in(SERVER.name, folder) as heartbeat, private_server() as server,
          sysbench.running_load(server, OLTP_TEST, CLIENTS)):
        yield Target(server.pid, heartbeat)


@contextmanager
def limited_mariadb(folder: Path) -> Iterator[Target]:
    with heartbeat_in(SERVER.name, folder) as heartbeat, private_server() as server:
        with sysbench.running_load(server, OLTP_TEST, CLIENTS) as load:
            capacity = load.throughput(2)
        with server.session() as session:
            session.query(f"DROP TABLE {', '.join(sysbench.TABLES)}")  # each load makes its own
        with sysbench.running_load(server, OLTP_TEST, CLIENTS, math.ceil(LIMITED_SHARE * capacity)):
            yield Target(server.pid, heartbeat)


@contextmanager
def running_crowd(program: Path, threads: int, mappings: int) -> Iterator[int]:
    with background(program, threads, mappings, stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE) as process:
        assert process.stdout
        require(process.stdout.readline(), "the crowd did not start")
        yield process.pid
        require(process.poll() is None, f"the crowd exited with {process.returncode}")


@contextmanager
def crowd(folder: Path) -> Iterator[Target]:
    program = build("crowd", folder)
    with (heartbeat_in(program.name, folder) as heartbeat,
          running_crowd(program, CROWD_THREADS, CROWD_MAPPINGS) as pid):
        threads = {int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()}
        yield Target(pid, heartbeat, frozenset(threads - {pid}))
