"""What /proc says of a server and its descendants. Any of them may vanish at any moment."""

import os
import re
from contextlib import suppress
from pathlib import Path

from scripts.perch import CACHE_NAME


def read(path: Path) -> str:
    """Gives nothing for a process or thread that has ended."""
    try:
        return path.read_text(errors="backslashreplace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except (FileNotFoundError, ProcessLookupError, PermissionError):  # a zombie's are root's
        return []


def threads(pid: int) -> list[Path]:
    return _entries(Path(f"/proc/{pid}/task"))


def children(pid: int) -> list[int]:
    return [int(child) for thread in threads(pid) for child in read(thread / "children").split()]


def family(pid: int) -> list[int]:
    """The process and all its descendants."""
    return [pid, *(member for child in children(pid) for member in family(child))]


def mappings(pid: int) -> list[str]:
    return read(Path(f"/proc/{pid}/maps")).splitlines()


def span(mapping: str) -> range:
    start, end = mapping.partition(" ")[0].split("-")
    return range(int(start, 16), int(end, 16))


def cache_spans(pid: int) -> list[range]:
    return [span(mapping) for mapping in mappings(pid) if CACHE_NAME in mapping]


def descriptors(pid: int) -> list[str]:
    targets = []
    for link in _entries(Path(f"/proc/{pid}/fd")):
        with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
            targets.append(os.readlink(link))
    return targets


def is_traced(pid: int) -> bool:
    return any(re.search(r"^TracerPid:\t[1-9]", read(thread / "status"), re.MULTILINE)
               for thread in threads(pid))


def leftovers(root: int) -> list[str]:
    """All that the family holds of perch."""
    found = []
    for pid in family(root):
        found += [f"pid {pid} has {thing}" for thing in mappings(pid) + descriptors(pid)
                  if CACHE_NAME in thing]
        found += [f"pid {pid} has a shadow: {mapping}" for mapping in mappings(pid)
                  if " rw-p " in mapping and len(span(mapping)) >= 1 << 40]
        if is_traced(pid):
            found.append(f"pid {pid} is traced")
    return found
