"""What a series comes to, as data for JSON and as text."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from bench.pauses.kernel import Hold
from bench.pauses.series import Plan, Series
from bench.pauses.targets import Target

LEGEND = """\
Times in the tables are in microseconds. Every attachment starts with an empty cache.
perch      its own figures: the median of the attachments' medians, and their worst p99
heartbeat  how late a 1 ms beat in the target ends; under perch, only the beats that it touched
kernel     each thread's ptrace stops and waits for translation or room, until it runs again;
           `until woken` is all of them without the wait for a CPU that follows"""


@dataclass(frozen=True)
class Spread:
    count: int | None = None
    median_us: float | None = None
    p99_us: float | None = None
    max_us: float | None = None


def _spread(times_us: Iterable[float]) -> Spread:
    ranked = sorted(times_us)
    if not ranked:
        return Spread(0)
    return Spread(len(ranked), statistics.median(ranked),
                  ranked[math.ceil(0.99 * len(ranked)) - 1], ranked[-1])


def _own_spread(infos: list[dict[str, Any]]) -> Spread:
    longest = max(info["max_pause_us"] for info in infos)
    if not all("pauses" in info for info in infos):
        return Spread(max_us=longest)
    return Spread(sum(info["pauses"] for info in infos),
                  statistics.median(info["median_pause_us"] for info in infos),
                  max(info["p99_pause_us"] for info in infos), longest)


def _kernel_spreads(holds: list[Hold]) -> dict[str, Spread]:
    return {"kernel_stops": _spread(hold.us for hold in holds if hold.is_stop),
            "kernel_waits": _spread(hold.us for hold in holds if not hold.is_stop),
            "kernel_all": _spread(hold.us for hold in holds),
            "kernel_until_woken": _spread(hold.us_until_woken for hold in holds)}


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}"


def _row(name: str, cells: Iterable[str]) -> str:
    return f"  {name:20}" + "".join(cell.rjust(11) for cell in cells)


@dataclass(frozen=True)
class Result:
    scenario: str
    plan: Plan
    native_busy_share: float
    windows: int
    ms_until_open: list[float | None]  # of each attachment
    waking_threads: int
    most_threads_missing: int  # of those, from one attachment's trace
    sources: dict[str, Spread]

    def _notes(self) -> list[str]:
        opened = [ms for ms in self.ms_until_open if ms is not None]
        notes = [f"first window open after {statistics.median(opened):,.0f} ms, at worst "
                 f"{max(opened):,.0f}"] if opened else []
        if missed := len(self.ms_until_open) - len(opened):
            notes.append(f"in {missed} of the attachments the heartbeat never ran in the cache")
        if self.waking_threads:
            notes.append(f"{self.waking_threads - self.most_threads_missing:,} of "
                         f"{self.waking_threads:,} waking threads are in the poorest trace")
        return notes

    def as_text(self) -> str:
        return "\n".join([
            f"{self.scenario}: {self.plan.attachments} x {self.plan.seconds:g} s, "
            f"{self.windows} windows; natively the machine is {self.native_busy_share:.0%} busy",
            *(f"  {note}" for note in self._notes()),
            _row("", ["count", "median", "p99", "max"]),
            *(_row(name.replace("_", " "), map(_figure, vars(spread).values()))
              for name, spread in self.sources.items())])


def summarise(scenario: str, target: Target, plan: Plan, series: Series) -> Result:
    beats = [beat for attachment in series.attachments for beat in attachment.beats]
    traced_threads = [{thread["tid"] for thread in info["thread_list"] if thread["branches"]}
                      for info in series.infos]
    return Result(
        scenario, plan,
        native_busy_share=statistics.mean(series.native_busy_shares),
        windows=sum(info["windows"] for info in series.infos),
        ms_until_open=[attachment.ms_until_open for attachment in series.attachments],
        waking_threads=len(target.waking_threads),
        most_threads_missing=max(len(target.waking_threads - tids) for tids in traced_threads),
        sources={"perch": _own_spread(series.infos),
                 "heartbeat_native": _spread(beat.late_us for beat in series.native_beats),
                 "heartbeat_perch": _spread(beat.late_us for beat in beats if beat.was_touched),
                 **({} if series.holds is None else _kernel_spreads(series.holds))})
