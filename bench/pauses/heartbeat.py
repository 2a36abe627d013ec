"""The view from inside: how late a thread of the target is that wakes every millisecond."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from bench.pauses.compiler import build

# The layout of heartbeat.c's log.
COUNT = struct.Struct("Q")
BEAT = struct.Struct("QQ??6x")
LOG_BEATS = 1 << 20


class Beat(NamedTuple):
    due_ns: int
    end_ns: int
    was_touched: bool
    was_in_cache: bool

    @property
    def late_us(self) -> float:
        return (self.end_ns - self.due_ns) / 1000


class Heartbeat:
    def __init__(self, log: int) -> None:
        self._log = log

    def _count(self) -> int:
        return int(COUNT.unpack(os.pread(self._log, COUNT.size, 0))[0])

    def _beat(self, number: int) -> Beat:
        offset = COUNT.size + number % LOG_BEATS * BEAT.size
        return Beat(*BEAT.unpack(os.pread(self._log, BEAT.size, offset)))

    @contextmanager
    def listening(self) -> Iterator[list[Beat]]:
        """After the block, the list has the beats that ended during it."""
        beats: list[Beat] = []
        first = self._count()
        yield beats
        beats += map(self._beat, range(first, self._count()))


@contextmanager
def heartbeat_in(program: str, folder: Path) -> Iterator[Heartbeat]:
    """A program of this name has a heartbeat if it starts during the block."""
    library = build("heartbeat", folder, "-shared", "-fPIC")
    # A file on a disk would make the thread wait whenever the kernel writes it back.
    with (open(os.memfd_create("heartbeat"), "rb") as log,
          patch.dict(os.environ, LD_PRELOAD=str(library), HEARTBEAT_PROGRAM=program,
                     HEARTBEAT_LOG=f"/proc/{os.getpid()}/fd/{log.fileno()}")):
        yield Heartbeat(log.fileno())
