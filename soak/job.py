"""The whole soak of one server."""

import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from random import Random

from scripts.perch import Perch
from scripts.processes import Failure
from soak import attachments, kills, memchecks, optimizing, proof, steps, watchdog
from soak.results import Result
from soak.servers.base import Species
from soak.subject import Subject


@dataclass(frozen=True)
class Job:
    perch: Perch
    killer: Path
    species: Species
    seed: int
    windows: int
    attachments: int
    kills: int
    stride: int
    memchecks: int
    optimizations: int

    def _random(self, part: str) -> Random:
        """Each part's choices depend neither on the other parts nor on the other servers."""
        return Random(f"{self.seed} {self.species.name} {part}")

    def _soak(self, subject: Subject, result: Result) -> None:
        if self.attachments or self.windows:
            proof.run(subject, result)
            attachments.run(subject, self._random("attachments"), result, self.attachments,
                            self.windows)
        kills.run(subject, self._random("kills"), result, self.kills)
        if self.stride and self.species.is_native:
            steps.run(subject, self._random("steps"), result, self.killer, self.stride)
        optimizing.run(subject, self._random("optimizing"), result, self.optimizations)
        if self.species.is_native and not self.species.has_workers:
            memchecks.run(subject, self._random("memchecks"), result, self.memchecks)

    def run(self) -> Result:
        result = Result(self.species.name)
        subject = Subject(self.perch, self.species)
        start = time.monotonic()
        watchdog.feed()
        try:
            with subject:
                subject.start()
                self._soak(subject, result)
        except (Failure, subprocess.TimeoutExpired) as failure:
            result.failure = (f"{failure}\nseed: {self.seed}\nlast recordings:\n"
                              + "\n".join(subject.last_recordings))
        watchdog.stop()
        result.seconds = round(time.monotonic() - start, 1)
        return result
