"""Real servers under a steady load, each with the means to upset it."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from scripts import mariadb as mariadb_server
from scripts.processes import Word, background, output_of, scratch_folder
from scripts.sysbench import MAX_SECONDS, running_load
from soak.servers import postgresql as postgresql_server
from soak.servers.base import launched
from soak.servers.clients import Client, connection, send
from soak.servers.redis import server_command as redis_command

QUIETLY = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
NO_ALARM = "^$"
SETTLING_SECONDS = 2


@dataclass(frozen=True)
class Service:
    pid: int
    folder: Path
    client: list[Word]  # to which a query or a command's words are added

    def ask(self, *words: Word) -> None:
        output_of(*self.client, *words)

    @contextmanager
    def asking(self, *words: Word) -> Iterator[None]:
        """Does not wait for the answer."""
        with background(*self.client, *words, **QUIETLY):
            yield


@contextmanager
def mariadb() -> Iterator[Service]:
    """Transactions that read and write, and lookups by a secondary index."""
    with (mariadb_server.private_server() as server,
          running_load(server, "oltp_read_write", rate=200),
          background("sysbench", "select_random_points", f"--mysql-socket={server.socket}",
                     "--mysql-user=root", f"--mysql-db={mariadb_server.DATABASE}", "--rate=200",
                     "--table-size=10000", f"--time={MAX_SECONDS}", "run", **QUIETLY)):
        time.sleep(SETTLING_SECONDS)
        yield Service(server.pid, server.folder,
                      ["mariadb", "--no-defaults", f"--socket={server.socket}", "--user=root",
                       mariadb_server.DATABASE, "-e"])


@contextmanager
def postgresql() -> Iterator[Service]:
    program = postgresql_server.program
    with scratch_folder() as folder:
        as_user = postgresql_server.leave_root(folder)
        output_of(*as_user, program("initdb"), "--no-sync", "--no-locale", "--auth=trust",
                  "--username=perch", folder / "data")
        command = [*as_user, program("postgres"), "-D", folder / "data", "-k", folder,
                   "--listen_addresses=", "--jit=off", "--max_parallel_workers_per_gather=0"]
        address: list[Word] = ["-h", folder, "-U", "perch", "postgres"]
        with launched(command, folder, "ready to accept", NO_ALARM, signal.SIGINT) as server:
            output_of(program("pgbench"), "--initialize", "--quiet", *address)
            with background(program("pgbench"), "--no-vacuum", "--select-only", "--client=4",
                            "--rate=5000", "--latency-limit=100", f"--time={MAX_SECONDS}",
                            *address, **QUIETLY):
                time.sleep(SETTLING_SECONDS)
                yield Service(server.pid, folder, [program("psql"), "-X", *address, "-c"])


@contextmanager
def redis() -> Iterator[Service]:
    """As many requests as one client can make. There is also one huge list."""
    with scratch_folder() as folder:
        socket = folder / "socket"
        command: list[Word] = [*redis_command(folder), "--appendonly", "yes", "--appendfsync", "no",
                               "--auto-aof-rewrite-percentage", 0]
        with launched(command, folder, "ready to accept", NO_ALARM) as server:
            service = Service(server.pid, folder, ["redis-cli", "-s", socket])
            service.ask("EVAL", "for i = 1, 1e6 do redis.call('RPUSH', 'huge', i * 7919 % 1000003) "
                        "end", 0)
            with background("redis-benchmark", "-s", socket, "-c", 8, "-n", 2_000_000_000, "-r",
                            10_000, "-q", "GETSET", "key:__rand_int__", "value", **QUIETLY):
                time.sleep(SETTLING_SECONDS)
                yield service


def configure_nginx(folder: Path, settings: str = "") -> None:
    temporaries = "".join(f"{kind}_temp_path temp;"
                          for kind in ("client_body", "fastcgi", "proxy", "scgi", "uwsgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; worker_processes 2; pid nginx.pid; error_log stderr notice;"
        f"{'user root;' * (os.geteuid() == 0)} events {{}}"
        f"http {{ access_log off; {temporaries}"
        f"server {{ listen unix:{folder}/socket; root .; {settings} }} }}")


@contextmanager
def nginx() -> Iterator[Service]:
    with scratch_folder() as folder:
        configure_nginx(folder)
        (folder / "page.html").write_text(" ".join(str(n * n) for n in range(5000)))
        (folder / "passwords").write_text(f"guest:$6$salt${'x' * 86}\n")
        command: list[Word] = ["/usr/sbin/nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"]

        def fetch() -> None:
            with connection(folder / "socket") as stream:
                send(stream, b"GET /page.html HTTP/1.1\r\nHost: site\r\nAccept-Encoding: gzip\r\n"
                     b"Authorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\nConnection: close\r\n\r\n")
                stream.read()

        with (launched(command, folder, "start worker processes", NO_ALARM) as server,
              server.serving(Client(fetch, 0.0005), Client(fetch, 0.0005))):
            time.sleep(SETTLING_SECONDS)
            yield Service(server.pid, folder, command)


SERVICES = {each.__name__: each for each in (mariadb, postgresql, redis, nginx)}
