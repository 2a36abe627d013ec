"""Attaches to a target again and again, with native stretches between, and gathers all views."""

import json
import time
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.pauses.heartbeat import Beat
from bench.pauses.kernel import Hold, watching_holds
from bench.pauses.targets import Target
from scripts.perch import Perch
from scripts.processes import HANG_SECONDS, output_of, require

SETTLING_SECONDS = 0.02  # for the beat that perch's departure made late


@dataclass(frozen=True)
class Plan:
    options: tuple[str, ...]
    attachments: int
    seconds: float  # of each attachment, and of the native stretch before it


@dataclass(frozen=True)
class Attachment:
    start_ns: int
    beats: list[Beat]
    trace: Path

    @property
    def ms_until_open(self) -> float | None:
        """From starting perch until the heartbeat has run in the cache, if it has."""
        ends = (beat.end_ns for beat in self.beats if beat.was_in_cache)
        return next(((end - self.start_ns) / 1e6 for end in ends), None)


@dataclass
class Series:
    attachments: list[Attachment] = field(default_factory=list)
    infos: list[dict[str, Any]] = field(default_factory=list)  # from `perch info --json`
    native_beats: list[Beat] = field(default_factory=list)
    native_busy_shares: list[float] = field(default_factory=list)
    holds: list[Hold] | None = None


def _idle_and_all_ticks() -> tuple[int, int]:
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[3] + ticks[4], sum(ticks)


def _busy_share(seconds: float) -> float:
    """Of all CPUs, over the coming seconds."""
    idle_before, all_before = _idle_and_all_ticks()
    time.sleep(seconds)
    idle_after, all_after = _idle_and_all_ticks()
    return 1 - (idle_after - idle_before) / max(1, all_after - all_before)


@dataclass(frozen=True)
class Rig:
    perch: Perch
    folder: Path
    asks_kernel: bool

    def _attach(self, target: Target, plan: Plan, trace: Path) -> Attachment:
        command = self.perch.record_command(trace, "--cold", *plan.options, "-p", target.pid,
                                            "-d", f"{round(plan.seconds * 1000)}ms")
        with target.heartbeat.listening() as beats:
            start_ns = time.monotonic_ns()
            output_of(*command, timeout=plan.seconds + HANG_SECONDS)
            time.sleep(SETTLING_SECONDS)
        return Attachment(start_ns, beats, trace)

    def measure(self, target: Target, plan: Plan) -> Series:
        series = Series()
        with (watching_holds(target.pid, self.perch, self.folder) if self.asks_kernel
              else nullcontext()) as series.holds:
            for number in range(plan.attachments):
                with target.heartbeat.listening() as beats:
                    series.native_busy_shares.append(_busy_share(plan.seconds))
                series.native_beats += beats
                trace = self.folder / f"{number}.trace"
                series.attachments.append(self._attach(target, plan, trace))

        for attachment in series.attachments:
            series.infos.append(json.loads(self.perch.run("info", attachment.trace, "--json")))
            attachment.trace.unlink()
        require(series.native_beats, "the target has no heartbeat")
        require(any(info["branches"] for info in series.infos), "perch recorded nothing")
        return series
