"""What /proc says of a process. Threads may vanish at any moment, and the leader may be dead."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import require, wait_until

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


def status(pid: int) -> dict[str, str]:
    return statuses(pid)[pid]


def code_files(pid: int) -> dict[int, str]:
    """A path to each of perch's code files that the process maps, by inode."""
    def unpadded(addresses: str) -> str:
        return "-".join(address.lstrip("0") for address in addresses.split("-"))

    lines = (line.split() for line in read(Path(f"/proc/{pid}/maps")).splitlines())
    return {int(line[4]): f"/proc/{pid}/map_files/{unpadded(line[0])}"
            for line in lines if line[5:6] == ["/memfd:perch-code"]}


def kibibytes(pid: int, field: str) -> int:
    return int(status(pid)[field].split()[0])


def context_switches(pid: int) -> dict[int, int]:
    """By thread. The count of a blocked thread moves only if something wakes it."""
    return {tid: int(fields["voluntary_ctxt_switches"]) + int(fields["nonvoluntary_ctxt_switches"])
            for tid, fields in statuses(pid).items()}


def wait_until_asleep(pid: int) -> None:
    """Waits until every thread has been seen in a system call, and off the CPU."""
    for task in tasks(pid):
        wait_until(lambda: read(task / "syscall")[:1].isdigit(), f"thread {task.name} slept")


def stopped_at(pid: int) -> int:
    """The kernel gives the program counter last, once the thread is off the CPU."""
    while (fields := read(Path(f"/proc/{pid}/syscall")).split()) == ["running"]:
        pass
    return int(fields[-1], 16)


def children(pid: int) -> list[int]:
    return [int(child) for task in tasks(pid) for child in read(task / "children").split()]


def tree(pid: int) -> list[int]:
    """A process and all its descendants."""
    return [pid, *(member for child in children(pid) for member in tree(child))]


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


def writable_sizes(pid: int) -> list[int]:
    return [int(end, 16) - int(start, 16)
            for start, end in re.findall(r"(?m)^(\w+)-(\w+) rw-p .* 0 $", maps(pid))]


def locks_on_perch(pid: int) -> set[bool]:
    """Whether each of perch's mappings is locked in memory."""
    found = re.findall(r"(?ms)memfd:perch.*?^VmFlags:(.*?)$", read(Path(f"/proc/{pid}/smaps")))
    return {"lo" in flags.split() for flags in found}


def is_traced(pid: int) -> bool:
    return any(fields["TracerPid"] != "0" for fields in statuses(pid).values())


def require_no_trace_of_perch(root: int) -> None:
    for pid in tree(root):
        who = "the target" if pid == root else f"its descendant {pid}"
        require(not is_traced(pid), f"{who} is still traced")
        require(not has_perch_mapped(pid), f"perch is still mapped in {who}")
        require(all(size < 1 << 40 for size in writable_sizes(pid)), f"a shadow is left in {who}")
        require("memfd:perch" not in str(descriptors(pid)), f"perch left a descriptor in {who}")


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
        "threads": {tid: {name: fields[name] for name in (*SIGNAL_FIELDS, "TracerPid")}
                    for tid, fields in statuses(pid).items()},
    }


@contextmanager
def untouched(*pids: int) -> Iterator[None]:
    """Processes that sleep throughout the block must be neither changed nor woken."""
    for pid in pids:
        wait_until_asleep(pid)
    before = [(snapshot(pid), context_switches(pid)) for pid in pids]
    yield
    for pid, (state, switches) in zip(pids, before):
        require(snapshot(pid) == state, f"pid {pid} was changed")
        require(context_switches(pid) == switches, f"pid {pid} was woken")


def impossible_pid() -> int:
    return int(read(Path("/proc/sys/kernel/pid_max")))


def yama_restricts_attaching() -> bool:
    return read(Path("/proc/sys/kernel/yama/ptrace_scope")).strip() not in ("", "0")


def ranges_of_perch(pid: int) -> list[range]:
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    found = [range(*(int(end, 16) for end in line.split()[0].split("-")))
             for line in lines if "/memfd:perch-" in line]
    require(found, "the process has no cache")
    return found
