"""What /proc says of a process. Threads may vanish at any moment, and the leader may be dead."""

import os
from contextlib import suppress
from pathlib import Path

from harness import require

SIGNAL_FIELDS = ("SigPnd", "ShdPnd", "SigBlk", "SigIgn", "SigCgt")


def read(path: Path) -> str:
    """Gives nothing for a thread that has ended."""
    try:
        return path.read_text(errors="backslashreplace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def tasks(pid: int) -> list[Path]:
    with suppress(FileNotFoundError, ProcessLookupError):
        return list(Path(f"/proc/{pid}/task").iterdir())
    return []


def statuses(pid: int) -> dict[int, dict[str, str]]:
    """The status files of the live threads, by thread id."""
    found = {}
    for task in tasks(pid):
        pairs = (line.partition(":") for line in read(task / "status").splitlines())
        fields = {name: value.strip() for name, _, value in pairs}
        if fields and fields["State"][0] not in "ZX":
            found[int(task.name)] = fields
    return found


def children(pid: int) -> list[int]:
    return [int(entry.name) for entry in Path("/proc").glob("[0-9]*")
            if f"\nPPid:\t{pid}\n" in read(entry / "status")]


def maps(pid: int) -> str:
    return next(filter(None, (read(task / "maps") for task in tasks(pid))), "")


def descriptors(pid: int) -> dict[str, str]:
    found = {}
    for task in tasks(pid)[-1:]:
        with suppress(FileNotFoundError, ProcessLookupError):
            for link in (task / "fd").iterdir():
                with suppress(FileNotFoundError):
                    found[link.name] = os.readlink(link)
    return found


def has_perch_mapped(pid: int) -> bool:
    return "memfd:perch" in maps(pid)


def is_traced(pid: int) -> bool:
    return any(status["TracerPid"] != "0" for status in statuses(pid).values())


def require_no_trace_of_perch(pid: int) -> None:
    require(not is_traced(pid), "the target is still traced")
    require(not has_perch_mapped(pid), "perch is still mapped in the target")
    require("memfd:perch" not in str(descriptors(pid)), "perch left a descriptor in the target")


def code(pid: int) -> dict[int, bytes]:
    """The bytes of each readable, executable mapping."""
    found = {}
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for place, permissions, *_ in map(str.split, maps(pid).splitlines()):
            start, end = (int(address, 16) for address in place.split("-"))
            if permissions == "r-xp" and start < 1 << 63:
                found[start] = os.pread(memory.fileno(), end - start, start)
    return found


def snapshot(pid: int) -> dict[str, object]:
    """All that an attachment must leave as it was, in a process that does not change it."""
    return {
        "maps": maps(pid).splitlines(),
        "code": {hex(start): hash(data) for start, data in code(pid).items()},
        "descriptors": descriptors(pid),
        "threads": {tid: {name: status[name] for name in (*SIGNAL_FIELDS, "TracerPid")}
                    for tid, status in statuses(pid).items()},
    }


def yama_restricts_attaching() -> bool:
    return read(Path("/proc/sys/kernel/yama/ptrace_scope")).strip() not in ("", "0")
