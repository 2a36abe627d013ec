"""Times a rescue from outside.

/proc shows the PC of a thread that is blocked or stopped, but not of one that runs. So a thread
counts as out of the cache when it is first seen blocked elsewhere: the times are upper bounds.
"""

import time
from collections.abc import Callable
from pathlib import Path

from soak import tree

POLL_SECONDS = 0.0002


def _may_be_inside(thread: Path, cache: list[range]) -> bool:
    state = tree.read(thread / "syscall").split()
    return bool(state) and (state == ["running"] or any(int(state[-1], 16) in s for s in cache))


class Stopwatch:
    """Made just before a kill, to see what there is to rescue."""

    def __init__(self, root: int) -> None:
        self._caches = {pid: cache for pid in tree.family(root) if (cache := tree.cache_spans(pid))}
        self._inside = [(pid, thread) for pid in self._caches for thread in tree.threads(pid)]
        self._start = time.monotonic()

    def _look(self) -> None:
        self._caches = {pid: cache for pid, cache in self._caches.items() if tree.cache_spans(pid)}
        self._inside = [(pid, thread) for pid, thread in self._inside
                        if pid in self._caches and _may_be_inside(thread, self._caches[pid])]

    def measure(self, rescuer_has_ended: Callable[[], bool]) -> tuple[float, float] | None:
        """Milliseconds until no thread is in a cache, and until all caches are unmapped.

        None if there was no cache, or if one stays.
        """
        if not self._caches:
            return None
        evacuated = None
        while True:
            is_last_look = rescuer_has_ended()
            self._look()
            elapsed = (time.monotonic() - self._start) * 1000
            if evacuated is None and not self._inside:
                evacuated = elapsed
            if not self._caches:
                return evacuated or elapsed, elapsed
            if is_last_look:
                return None
            time.sleep(POLL_SECONDS)
