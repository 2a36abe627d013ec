"""What is measured: a command's time, or a server's throughput, natively and under --full."""

import hashlib
import os
import time
from abc import ABC, abstractmethod
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from bench.meters import PeakMemory, cache_share, perf_command
from bench.programs import Command
from scripts.mariadb import Server
from scripts.perch import Perch
from scripts.processes import background, output_of, require
from scripts.sysbench import Load


@dataclass(frozen=True)
class Bench:
    perch: Perch
    folder: Path

    @property
    def trace(self) -> Path:
        return self.folder / "bench.trace"

    @property
    def samples(self) -> Path:
        return self.folder / "perf.data"


class Subject(ABC):
    @abstractmethod
    def native(self) -> float:
        """The figure without perch."""

    @abstractmethod
    def recorded(self, memory: PeakMemory) -> float:
        """The figure with a full trace, which is left in the bench's file."""

    @abstractmethod
    def cache_share(self) -> float:
        """From a run of its own, since sampling takes time too."""


class Program(Subject):
    """Its figure is the wall-clock seconds of the whole command."""

    def __init__(self, bench: Bench, command: Command) -> None:
        self._bench = bench
        self._command = command
        self._first_output: bytes | None = None

    def _run(self, command: Command, memory: PeakMemory | None = None) -> float:
        with (self._bench.folder / "output").open("w+b") as output:
            start = time.monotonic()
            with (background(*command, stdout=output, env=os.environ | {"PYTHONHASHSEED": "0"})
                  as process, memory.watching(process.pid) if memory else nullcontext()):
                status = process.wait()
                seconds = time.monotonic() - start
            output.seek(0)
            digest = hashlib.sha256(output.read()).digest()
        self._first_output = self._first_output or digest
        words = " ".join(map(str, command))
        require(status == 0, f"{words} exited with {status}")
        require(digest == self._first_output, f"the output differs between runs: {words}")
        return seconds

    def _record_command(self) -> Command:
        return self._bench.perch.record_command(self._bench.trace, "--full", "--", *self._command)

    def native(self) -> float:
        return self._run(self._command)

    def recorded(self, memory: PeakMemory) -> float:
        return self._run(self._record_command(), memory)

    def cache_share(self) -> float:
        self._run(perf_command(self._bench.samples, "--", *self._record_command()))
        return cache_share(self._bench.samples, Path(str(self._command[0])).name)


@dataclass(frozen=True)
class Database(Subject):
    """Its figure is transactions a second. Each recording starts with an empty cache."""

    bench: Bench
    server: Server
    load: Load
    seconds: float

    def native(self) -> float:
        return self.load.throughput(self.seconds)

    def recorded(self, memory: PeakMemory) -> float:
        with (self.bench.perch.attached(self.server.pid, self.bench.trace, "--full") as front,
              memory.watching(front.pid)):
            return self.load.throughput(self.seconds)

    def cache_share(self) -> float:
        sampler = perf_command(self.bench.samples, "-p", self.server.pid, "--",
                               "sleep", str(self.seconds))
        with self.bench.perch.attached(self.server.pid, self.bench.trace, "--full"):
            output_of(*sampler, timeout=None)
        return cache_share(self.bench.samples)
