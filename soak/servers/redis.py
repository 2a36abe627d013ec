"""Redis, under commands that are checked against a model, while it forks to save its data."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedRWPair
from pathlib import Path
from random import Random

from scripts.processes import Word, output_of, require, scratch_folder, wait_until
from soak.servers.base import Server, Species, launched
from soak.servers.clients import Client, connection, expect, send

# The server and the checker of its dumps are one program, which goes by the name it is run as.
PROGRAM = Path("/usr/bin/redis-check-rdb")
ALARMS = r" # |BUG REPORT"
KEYS = 200
QUEUE_LENGTH = 100
SCRIPT = "return redis.sha1hex(table.concat(redis.call('LRANGE', KEYS[1], 0, -1)))"

Reply = str | int | None | list["Reply"]


def _read_reply(stream: BufferedRWPair) -> Reply:
    line = stream.readline().decode()
    kind, text = line[:1], line[1:-2]
    require(line and kind in "+:$*", f"the server says {line!r}")
    if kind == "+":
        return text
    if kind == ":":
        return int(text)
    if kind == "*":
        return [_read_reply(stream) for _ in range(int(text))]
    return None if text == "-1" else stream.read(int(text) + 2)[:-2].decode()


def _ask(stream: BufferedRWPair, *command: Word) -> Reply:
    words = "".join(f"${len(word)}\r\n{word}\r\n" for word in map(str, command))
    send(stream, f"*{len(command)}\r\n{words}".encode())
    return _read_reply(stream)


class Model:
    """Keeps a copy of the data, and changes both alike."""

    def __init__(self, stream: BufferedRWPair) -> None:
        self._stream = stream
        self._random = Random(1)
        self._strings: dict[str, str] = {}
        self._counters: dict[str, int] = {}
        self._scores: dict[str, int] = {}
        self._queue: list[str] = []

    def _expect(self, expected: object, *command: Word) -> None:
        expect(command, _ask(self._stream, *command), expected)

    def _use_string(self, key: str) -> None:
        value = self._random.randbytes(self._random.choice([4, 100, 5000])).hex()
        self._expect(self._strings.get(key), "SET", key, value, "GET")
        self._strings[key] = value

    def _use_hash(self, key: str) -> None:
        amount = self._random.randrange(-1000, 1000)
        self._counters[key] = self._counters.get(key, 0) + amount
        self._expect(self._counters[key], "HINCRBY", "counters", key, amount)

    def _use_sorted_set(self, key: str) -> None:
        score = self._random.randrange(1000)
        self._expect(int(key not in self._scores), "ZADD", "scores", score, key)
        self._scores[key] = score
        ranking = sorted(self._scores, key=lambda member: (self._scores[member], member))
        self._expect(ranking.index(key), "ZRANK", "scores", key)

    def _use_list(self, key: str) -> None:
        self._queue.append(key)
        self._expect(len(self._queue), "RPUSH", "queue", key)
        if len(self._queue) > QUEUE_LENGTH:
            self._expect(self._queue.pop(0), "LPOP", "queue")
        self._expect(sorted(self._queue)[:10], "SORT", "queue", "ALPHA", "LIMIT", 0, 10)
        digest = hashlib.sha1("".join(self._queue).encode()).hexdigest()
        self._expect(digest, "EVAL", SCRIPT, 1, "queue")

    def exercise(self) -> None:
        for use in (self._use_string, self._use_hash, self._use_sorted_set, self._use_list):
            use(f"key{self._random.randrange(KEYS)}")


def server_command(folder: Path) -> list[Word]:
    """It listens on the socket in the folder, and saves only when it is told to."""
    (folder / "redis-server").symlink_to(PROGRAM)
    return [folder / "redis-server", "--port", 0, "--unixsocket", folder / "socket", "--save", ""]


@contextmanager
def start() -> Iterator[Server]:
    with scratch_folder() as folder:
        socket = folder / "socket"
        command = server_command(folder)

        def save() -> None:
            with connection(socket) as stream:
                expect("BGSAVE", _ask(stream, "BGSAVE"), "Background saving started")
                wait_until(lambda: "rdb_bgsave_in_progress:0" in str(_ask(stream, "INFO")),
                           "Redis has saved")
                require("rdb_last_bgsave_status:ok" in str(_ask(stream, "INFO")), "BGSAVE failed")

        with (launched(command, folder, "ready to accept", ALARMS) as server,
              connection(socket) as stream,
              server.serving(Client(Model(stream).exercise, 0.003), Client(save, 0.3))):
            yield server
        output_of(PROGRAM, folder / "dump.rdb")


SPECIES = Species("redis", start)
