"""What the benchmarks found, as JSON and as text."""

import json
import statistics
from collections import Counter
from dataclasses import asdict, dataclass, field

from bench.ratios import Estimate, estimate
from scripts.perch import Info

MIB = 1 << 20


@dataclass(frozen=True)
class Round:
    native: float
    recorded: float
    trace_bytes: int
    controller_peak_bytes: int
    info: Info | None

    @property
    def ratio(self) -> float:
        return self.recorded / self.native


@dataclass
class Series:
    name: str
    rounds: list[Round] = field(default_factory=list)
    cache_share: float | None = None

    @property
    def ratio(self) -> Estimate:
        return estimate([each.ratio for each in self.rounds])

    @property
    def infos(self) -> list[Info]:
        return [each.info for each in self.rounds if each.info]


@dataclass(frozen=True)
class MemoryCheck:
    """One program, recorded briefly and at length."""

    short_trace_bytes: int
    short_peak_bytes: int
    long_trace_bytes: int
    long_peak_bytes: int

    @property
    def is_flat(self) -> bool:
        """The slack is for buffers that a short recording may not have filled."""
        return 0 < self.long_peak_bytes <= 1.1 * self.short_peak_bytes + 8 * MIB

    def __str__(self) -> str:
        return (f"The controller's memory {'is flat' if self.is_flat else 'GROWS'}: "
                f"{self.short_peak_bytes / MIB:.1f} MiB for {self.short_trace_bytes / MIB:.1f} MiB "
                f"of trace, {self.long_peak_bytes / MIB:.1f} MiB for "
                f"{self.long_trace_bytes / MIB:.1f} MiB.")


def _info_cells(series: Series) -> list[str]:
    if not series.infos:
        return ["-"] * 4
    bits = 8 * sum(each.trace_bytes for each in series.rounds)
    gaps = sum((Counter(info.gaps) for info in series.infos), Counter[str]())
    return [f"{statistics.median(info.recorder_cpu_us for info in series.infos) / 1e6:.2f}",
            f"{bits / max(1, sum(info.branches for info in series.infos)):.3f}",
            str(sum(info.lost for info in series.infos)),
            ", ".join(f"{reason} {count}" for reason, count in gaps.most_common()) or "none"]


def _cells(series: Series, decimals: int) -> list[str]:
    rounds = series.rounds
    return [series.name,
            f"{statistics.median(each.native for each in rounds):.{decimals}f}",
            f"{statistics.median(each.recorded for each in rounds):.{decimals}f}",
            str(series.ratio),
            "-" if series.cache_share is None else f"{series.cache_share:.2%}",
            f"{statistics.median(each.trace_bytes for each in rounds) / MIB:.1f}",
            f"{max(each.controller_peak_bytes for each in rounds) / MIB:.0f}",
            *_info_cells(series)]


def _table(headings: list[str], rows: list[list[str]]) -> str:
    shared = ["in cache", "trace MiB", "RSS MiB", "CPU s", "bits/branch", "lost", "gaps"]
    lines = [headings + shared, *rows]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join("  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), gaps])
                     for name, *figures, gaps in lines)


@dataclass
class Results:
    programs: list[Series] = field(default_factory=list)
    mariadb: Series | None = None
    memory: MemoryCheck | None = None

    @property
    def all_series(self) -> list[Series]:
        return self.programs + ([self.mariadb] if self.mariadb else [])

    @property
    def geometric_mean(self) -> Estimate:
        by_round = zip(*(series.rounds for series in self.programs))
        return estimate([statistics.geometric_mean(each.ratio for each in rounds)
                         for rounds in by_round])

    def problems(self) -> list[str]:
        """Whatever makes the figures worthless."""
        found = [f"a trace of {series.name} is incomplete: {info}"
                 for series in self.all_series for info in series.infos
                 if info.lost or info.bad_segments or not info.branches]
        return found + ([str(self.memory)] if self.memory and not self.memory.is_flat else [])

    def as_json(self) -> str:
        return json.dumps({
            "series": [asdict(series) | {"ratio": asdict(series.ratio)}
                       for series in self.all_series],
            "geometric_mean": asdict(self.geometric_mean) if self.programs else None,
            "memory": self.memory and asdict(self.memory) | {"is_flat": self.memory.is_flat},
        }, indent=2)

    def as_text(self) -> str:
        parts = []
        if self.programs:
            parts.append(_table(["", "native s", "--full s", "slowdown"],
                                [_cells(series, 2) for series in self.programs])
                         + f"\ngeometric mean: {self.geometric_mean}")
        if self.mariadb:
            parts.append(_table(["", "native tps", "--full tps", "of native"],
                                [_cells(self.mariadb, 0)]))
        if parts:
            parts.append("Ratios are geometric means with 95% intervals. RSS (peak) and CPU are "
                         "perch's own.\nLosses and gaps are totals, and the rest are medians.")
        if self.memory:
            parts.append(str(self.memory))
        return "\n\n".join(parts)
