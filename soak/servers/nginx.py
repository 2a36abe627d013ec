"""nginx with two workers, which serve files of known content and are replaced by reloads."""

import gzip
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

from scripts.processes import Word, require, scratch_folder, wait_until
from soak import tree
from soak.servers.base import Server, Species, launched
from soak.servers.clients import Client, connection, expect, send

ALARMS = r"\[(warn|error|crit|alert|emerg)\]|exited with code [^0]|exited on signal"
WORKERS = 2
SMALL_SIZES = (1, 100, 4096, 20_000)
LARGE_SIZE = 2_000_000


class Site:
    def __init__(self, folder: Path) -> None:
        """A file's name is its size."""
        self._socket = folder / "socket"
        self._random = Random(1)
        self._files = {size: self._random.randbytes(size).hex()[:size].encode()
                       for size in (*SMALL_SIZES, LARGE_SIZE)}
        (folder / "files").mkdir()
        for size, content in self._files.items():
            (folder / "files" / str(size)).write_bytes(content)

    def _fetch(self, size: int, encoding: str) -> None:
        request = f"GET /{size} HTTP/1.0\r\nAccept-Encoding: {encoding}\r\n\r\n"
        with connection(self._socket) as stream:
            send(stream, request.encode())
            head, _, body = stream.read().partition(b"\r\n\r\n")
        require(head.startswith(b"HTTP/1.1 200 "), f"the answer to {request!r} begins {head!r}")
        expect(request, gzip.decompress(body) if b"gzip" in head else body, self._files[size])

    def fetch_small(self) -> None:
        self._fetch(self._random.choice(SMALL_SIZES), self._random.choice(["gzip", "identity"]))

    def fetch_large(self) -> None:
        self._fetch(LARGE_SIZE, "identity")


def _await_new_workers(master: int, old: set[int]) -> None:
    def are_replaced() -> bool:
        workers = tree.children(master)
        return len(workers) == WORKERS and old.isdisjoint(workers)

    wait_until(are_replaced, "nginx has new workers, and no old ones")


def _configure(folder: Path) -> list[Word]:
    """The workers of a master that is root would be nobody, who cannot enter the folder."""
    settings = Path(__file__).with_suffix(".conf").read_text().replace("FOLDER", str(folder))
    (folder / "nginx.conf").write_text(settings)
    user = ["-g", "user root;"] if os.geteuid() == 0 else []
    return ["/usr/sbin/nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf", *user]


@contextmanager
def start() -> Iterator[Server]:
    with scratch_folder() as folder:
        site = Site(folder)
        with launched(_configure(folder), folder, "start worker processes", ALARMS) as server:

            def reload() -> None:
                old = set(tree.children(server.pid))
                server.process.send_signal(signal.SIGHUP)
                _await_new_workers(server.pid, old)

            _await_new_workers(server.pid, set())
            with server.serving(Client(site.fetch_small, 0.003), Client(site.fetch_large, 0.15),
                                Client(reload, 2)):
                yield server


SPECIES = Species("nginx", start, has_workers=True)
