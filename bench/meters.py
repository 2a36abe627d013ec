"""Measures time, the controller's memory, and where the target spends its time."""

import re
import resource
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bench.windows import Span
from scripts.perch import CACHE_NAME, Perch
from scripts.processes import Failure, Word, output_of, require

POLL_SECONDS = 0.05
PERF_RECORD = ("perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache",
               "--event=cpu-clock:u", "--freq=997")


def cpu_seconds(pid: int) -> float:
    """Of all threads of a running process. The clock's id is what clock_getcpuclockid gives."""
    return time.clock_gettime(~pid << 3 | 2)


class Stopwatch:
    """Times a block, and counts the CPU time of the child processes that end in it."""

    span: Span
    cpu_seconds: float

    @staticmethod
    def _children_cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def __enter__(self) -> "Stopwatch":
        self.forget_children()
        self._start = time.monotonic()
        return self

    def forget_children(self) -> None:
        """Those that have ended so far."""
        self._cpu_before = self._children_cpu()

    def __exit__(self, *_: object) -> None:
        self.span = Span(self._start, time.monotonic())
        self.cpu_seconds = self._children_cpu() - self._cpu_before


def _children(pid: int) -> list[int]:
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


class Watcher(ABC):
    """Looks at a process again and again, while that runs."""

    period = POLL_SECONDS

    def __init__(self) -> None:
        self._ended = threading.Event()

    @abstractmethod
    def _look(self, front: int) -> None: ...

    def _watch(self, front: int) -> None:
        while not self._ended.wait(self.period):
            with suppress(FileNotFoundError, ProcessLookupError):
                self._look(front)

    @contextmanager
    def watching(self, front: int) -> Iterator[None]:
        thread = threading.Thread(target=self._watch, args=(front,))
        thread.start()
        try:
            yield
        finally:
            self._ended.set()
            thread.join()


class Tracing(Watcher):
    """When the command that perch has started is traced. Otherwise it runs natively."""

    period = 0.005

    def __init__(self) -> None:
        super().__init__()
        self._start = time.monotonic()
        self._looks: list[tuple[float, bool]] = []

    def _look(self, front: int) -> None:
        statuses = [Path(f"/proc/{child}/status").read_text() for child in _children(front)]
        self._looks.append((time.monotonic() - self._start,
                            any("TracerPid:\t0" not in status for status in statuses)))

    def share_after(self, seconds: float) -> float | None:
        """None if that was too late to tell."""
        looks = [is_traced for moment, is_traced in self._looks if moment > seconds]
        return sum(looks) / len(looks) if len(looks) >= 100 else None


class Peak(Watcher):
    """The most memory that something has had."""

    bytes = 0

    @abstractmethod
    def _now(self, front: int) -> int: ...

    def _look(self, front: int) -> None:
        self.bytes = max(self.bytes, self._now(front))


class PeakMemory(Peak):
    """The controller's RSS. Of the front's children, it is the one that runs perch."""

    def __init__(self, perch: Perch) -> None:
        super().__init__()
        self._executable = perch.path

    def _now(self, front: int) -> int:
        for child in _children(front):
            status = Path(f"/proc/{child}/status").read_text()
            peak = re.search(r"^VmHWM:\s*(\d+) kB", status, re.MULTILINE)
            if peak and Path(f"/proc/{child}/exe").samefile(self._executable):
                return int(peak[1]) * 1024
        return 0


class PeakOfFamily(Peak):
    """Of a process and all below it: their proportional set sizes, and their page tables."""

    def _now(self, front: int) -> int:
        text = "".join(Path(f"/proc/{front}/{name}").read_text()
                       for name in ("smaps_rollup", "status"))
        own = 1024 * sum(map(int, re.findall(r"(?m)^(?:Pss|VmPTE):\s*(\d+) kB", text)))
        return own + sum(map(self._now, _children(front)))


def perf_problem(folder: Path) -> str | None:
    """Why perf cannot take samples here, if it cannot."""
    try:
        output_of(*PERF_RECORD, "-o", folder / "perf.data", "true")
    except Failure:
        return "perf cannot sample: run as root, or set kernel.perf_event_paranoid to 2"
    return None


def perf_command(samples: Path, *subject: Word) -> list[Word]:
    samples.unlink(missing_ok=True)
    return [*PERF_RECORD, "-o", samples, *subject]


def cache_share(samples: Path, program: str | None = None) -> float:
    """The share of the samples that fell in the cache; only of one program's, if it is named."""
    only = [f"--comms={program}"] if program else []
    places = output_of("perf", "script", "-i", samples, "--fields=ip,dso", *only).splitlines()
    require(places, "perf took no samples of the target")
    return sum(CACHE_NAME in place for place in places) / len(places)
