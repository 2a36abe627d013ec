"""Control groups, of either version, below those that the test is in."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import Word, require, require_root, wait_until

UNIFIED = ""  # the controller by which /proc/PID/cgroup names version 2


def own_cgroup(controller: str) -> Path | None:
    places = {name: place for line in Path("/proc/self/cgroup").read_text().splitlines()
              for _, names, place in [line.split(":", 2)] for name in names.split(",")}
    mounts = Path("/proc/mounts").read_text().splitlines()
    for _, mount, kind, options, *_ in map(str.split, mounts):
        if (kind == "cgroup2" if controller == UNIFIED
                else kind == "cgroup" and controller in options.split(",")):
            return Path(mount + places[controller])
    return None


@contextmanager
def child_of(home: Path) -> Iterator[Path]:
    """Whatever is still in it at the end goes back."""
    require_root()
    child = home / f"perch-test-{os.getpid()}"
    child.mkdir()
    try:
        yield child
    finally:
        for pid in (child / "cgroup.procs").read_text().split():
            (home / "cgroup.procs").write_text(pid)
        child.rmdir()


def freezers() -> list[Path]:
    """A tracer can stop a thread that version 2 has frozen, but not one that version 1 has."""
    homes = [home for controller in (UNIFIED, "freezer") if (home := own_cgroup(controller))]
    require(homes, "cannot run: no cgroup freezer is mounted")
    return homes


@contextmanager
def frozen(home: Path, pid: int) -> Iterator[None]:
    with child_of(home) as freezer:
        (freezer / "cgroup.procs").write_text(str(pid))
        if (switch := freezer / "cgroup.freeze").exists():
            on, off, state, done = "1", "0", freezer / "cgroup.events", "frozen 1"
        else:
            switch = freezer / "freezer.state"
            on, off, state, done = "FROZEN", "THAWED", switch, "FROZEN"
        switch.write_text(on)
        try:
            wait_until(lambda: done in state.read_text(), "the cgroup froze")
            yield
        finally:
            switch.write_text(off)


@dataclass(frozen=True)
class MemoryGroup:
    folder: Path
    usage: str
    limit: str
    events: str

    def entrance(self) -> tuple[Word, ...]:
        """Runs the command that follows it in the group."""
        return ("sh", "-c", 'echo $$ > "$0" && exec "$@"', self.folder / "cgroup.procs")

    def leave_room(self, size: int) -> None:
        used = int((self.folder / self.usage).read_text())
        (self.folder / self.limit).write_text(str(used + size))

    def kills(self) -> int:
        counts = dict(map(str.split, (self.folder / self.events).read_text().splitlines()))
        return int(counts["oom_kill"])


@contextmanager
def memory_delegated(home: Path) -> Iterator[None]:
    control = home / "cgroup.subtree_control"
    with ExitStack() as undo:
        if "memory" not in control.read_text().split():
            try:
                control.write_text("+memory")
            except OSError as error:
                raise AssertionError(f"cannot run: {home} cannot limit its children") from error
            undo.callback(control.write_text, "-memory")
        yield


@contextmanager
def memory_group() -> Iterator[MemoryGroup]:
    """It may not swap, so that its limit is a hard one."""
    if home := own_cgroup("memory"):
        with child_of(home) as folder:
            (folder / "memory.swappiness").write_text("0")
            yield MemoryGroup(folder, "memory.usage_in_bytes", "memory.limit_in_bytes",
                              "memory.oom_control")
        return
    home = own_cgroup(UNIFIED)
    assert home, "cannot run: no memory cgroup is mounted"
    with memory_delegated(home), child_of(home) as folder:
        for swap_limit in folder.glob("memory.swap.max"):
            swap_limit.write_text("0")
        yield MemoryGroup(folder, "memory.current", "memory.max", "memory.events")
