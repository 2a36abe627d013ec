"""Drives the perch command."""

import json
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path

from scripts.processes import (HANG_SECONDS, Process, Word, background, output_of, require,
                               wait_until)

CACHE_NAME = "memfd:perch"


@dataclass(frozen=True)
class Info:
    """From `perch info --json`."""

    complete: bool
    windows: int
    threads: int
    branches: int
    lost: int
    bad_segments: int
    max_pause_us: int
    recorder_cpu_us: int
    gaps: dict[str, int]
    processes: list[dict[str, int | str]]
    thread_list: list[dict[str, int | str]]


def has_cache(pid: int) -> bool:
    return CACHE_NAME in Path(f"/proc/{pid}/maps").read_text()


def _require_success(recorder: Process) -> None:
    _, complaints = recorder.communicate(timeout=HANG_SECONDS)
    require(recorder.returncode == 0,
            f"perch record exited with {recorder.returncode}:\n{complaints}")


@dataclass(frozen=True)
class Perch:
    path: Path

    def run(self, *arguments: Word, timeout: float | None = None) -> str:
        return output_of(self.path, *arguments, timeout=timeout)

    def info(self, trace: Path) -> Info:
        facts = json.loads(self.run("info", trace, "--json"))
        return Info(**{field.name: facts[field.name] for field in fields(Info)})

    def record_command(self, trace: Path, *arguments: Word, quiet: bool = True) -> list[Word]:
        """Also removes the last trace, which perch would keep."""
        trace.unlink(missing_ok=True)
        return [self.path, "record", *(["-q"] if quiet else []), "-o", trace, *arguments]

    @contextmanager
    def attached(self, pid: int, trace: Path, *options: Word) -> Iterator[Process]:
        """Records for the length of the block, which begins once the target has a cache."""
        command = self.record_command(trace, *options, "-p", pid)
        with background(*command, stderr=subprocess.PIPE) as recorder:
            wait_until(lambda: recorder.poll() is not None or has_cache(pid), "perch attaches")
            if recorder.returncode is None:
                yield recorder
            ended_early = recorder.poll() is not None
            recorder.send_signal(signal.SIGINT)
            _require_success(recorder)
            require(not ended_early, "perch record ended before it was told to")
