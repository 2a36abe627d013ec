"""A private nginx, all of whose workers get requests."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import inputs
from bench.programs import WORKLOADS
from scripts.processes import HANG_SECONDS, background, require, scratch_folder, tail, wait_until

PAGE_BYTES = 4096


@dataclass(frozen=True)
class Nginx:
    pid: int
    address: tuple[str, int]

    def workers(self) -> list[int]:
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text()
        return [int(child) for child in children.split()]

    def fetch(self, requests: int) -> None:
        for _ in range(requests):
            with socket.create_connection(self.address, HANG_SECONDS) as connection:
                connection.sendall(b"GET /page HTTP/1.0\r\nAccept-Encoding: gzip\r\n\r\n")
                answer = connection.makefile("rb").read()
            require(answer.startswith(b"HTTP/1.1 200 "), f"nginx answered {answer[:200]!r}")


@contextmanager
def private_nginx(workers: int) -> Iterator[Nginx]:
    """On a unix socket a few workers would take all requests, so it has a loopback port."""
    with scratch_folder() as folder, socket.socket() as reservation:
        reservation.bind(("127.0.0.1", 0))
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        address = reservation.getsockname()
        settings = (WORKLOADS / "nginx.conf").read_text()
        (folder / "nginx.conf").write_text(settings.replace("PORT", str(address[1])))
        (folder / "page").write_bytes(inputs.corpus(PAGE_BYTES))
        # The workers of a master that is root would be nobody, who cannot enter the folder.
        directives = f"worker_processes {workers};" + "user root;" * (os.geteuid() == 0)
        log = folder / "server.log"
        with (log.open("w") as output,
              background("/usr/sbin/nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf",
                         "-g", directives, stdout=output, stderr=output) as master):
            server = Nginx(master.pid, address)

            def has_started() -> bool:
                require(master.poll() is None, f"nginx did not start:\n{tail(log.read_text())}")
                return len(server.workers()) == workers

            wait_until(has_started, "nginx starts")
            yield server
            require(not log.read_text(), f"nginx complained:\n{tail(log.read_text())}")
