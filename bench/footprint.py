"""The memory that perch takes in its targets."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from bench.results import Omission
from scripts.perch import CACHE_NAME
from scripts.processes import require

BLOCK_BYTES = 512


def omission() -> Omission | None:
    if os.geteuid() == 0:
        return None
    return Omission("This row is left out, because only root can look into /proc/PID/map_files.")


def cache_bytes(pids: Iterable[int]) -> tuple[int, int]:
    """Of code, and of per-thread data: the pages that perch's files hold, each file once.

    The targets' resident sizes would miss the pages that only the controller has touched.
    """
    files = {}
    for pid in pids:
        for link in Path(f"/proc/{pid}/map_files").iterdir():
            if CACHE_NAME in (name := os.readlink(link)):
                status, is_code = link.stat(), f"{CACHE_NAME}-code" in name
                files[status.st_ino] = is_code, status.st_blocks * BLOCK_BYTES
    require(files, "the target has no cache")
    totals = Counter[bool]()
    for is_code, size in files.values():
        totals[is_code] += size
    return totals[True], totals[False]


def private_bytes(pid: int) -> int:
    """Anonymous memory and page tables."""
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * sum(map(int, re.findall(r"^(?:RssAnon|VmPTE):\s*(\d+) kB", status, re.MULTILINE)))
