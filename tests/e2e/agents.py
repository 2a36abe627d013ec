"""A `perch agent` that runs while a test does something else."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import HANG_SECONDS, Process, Word, background, perch_path, require, wait_until


@dataclass(frozen=True)
class Agent:
    process: Process
    folder: Path

    def traces(self, service: str = "*") -> list[Path]:
        return sorted(self.folder.glob(f"{service}-*.trace"))

    def spooled(self) -> list[Path]:
        return sorted(self.folder.glob("spool/*"))

    def log(self) -> str:
        return self.folder.with_suffix(".log").read_text()

    def wait_for_more_traces(self, count: int = 1) -> None:
        earlier = set(self.traces())
        wait_until(lambda: len(set(self.traces()) - earlier) >= count, f"{count} more traces came")

    def stop(self) -> None:
        self.process.terminate()
        require(self.process.wait(HANG_SECONDS) == 0, f"the agent failed:\n{self.log()}")


@contextmanager
def running_agent(folder: Path, *options: Word) -> Iterator[Agent]:
    """With short periods, and a budget that they can keep."""
    with (folder.with_suffix(".log").open("a") as log,
          background(perch_path(), "agent", "-o", folder, "--period=1s", "--budget=40%", *options,
                     stderr=log, stdin=subprocess.DEVNULL) as process):
        yield Agent(process, folder)
