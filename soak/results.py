"""What the soak of one server found."""

from dataclasses import dataclass, field

from scripts.perch import Info
from soak.growth import Trend


@dataclass
class Tally:
    """Of one kind of trace."""

    attachments: int = 0
    windows: int = 0  # only those of traces that hold branches
    branches: int = 0
    empty_in_a_row: int = 0

    def add(self, info: Info) -> None:
        self.attachments += 1
        self.windows += info.windows if info.branches else 0
        self.branches += info.branches
        self.empty_in_a_row = 0 if info.branches else self.empty_in_a_row + 1


@dataclass
class KillTally:
    kills: int = 0
    retries: int = 0  # how often perch had to keep its cache, and to be run again
    harms: list[str] = field(default_factory=list)
    evacuated_ms: list[float] = field(default_factory=list)
    unmapped_ms: list[float] = field(default_factory=list)

    def add_rescue(self, evacuated_ms: float, unmapped_ms: float) -> None:
        self.evacuated_ms.append(round(evacuated_ms, 2))
        self.unmapped_ms.append(round(unmapped_ms, 2))


@dataclass
class Result:
    server: str
    failure: str | None = None
    seconds: float = 0
    cache_share: float | None = None
    gaps: dict[str, int] = field(default_factory=dict)  # while the share was measured
    traces: dict[str, Tally] = field(default_factory=dict)  # by kind
    growth: dict[str, Trend] = field(default_factory=dict)  # by resource
    kills: dict[str, KillTally] = field(default_factory=dict)  # by victim
    steps: dict[str, KillTally] = field(default_factory=dict)  # by stage and victim
    optimizations: int = 0
    rebuilds: int = 0
    memchecks: int = 0
    memcheck_errors: int = 0  # leaks and uninitialised values

    @property
    def attachments(self) -> int:
        return sum(tally.attachments for tally in self.traces.values())

    @property
    def windows(self) -> int:
        return sum(tally.windows for tally in self.traces.values())
