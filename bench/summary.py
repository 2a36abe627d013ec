"""What a row found: tables, remarks, and the goals with their verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bench.estimates import Estimate

KIB = 1 << 10
MIB = 1 << 20


@dataclass(frozen=True)
class Goal:
    measure: str
    goal: str
    figure: str
    verdict: str
    estimate: Estimate | None = None


def table(*lines: Sequence[str]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _verdict(is_met: bool, is_certain: bool = True) -> str:
    return ("met" if is_met else "MISSED") + ("" if is_certain else ", within the noise")


@dataclass
class Summary:
    parts: list[str] = field(default_factory=list)
    goals: list[Goal] = field(default_factory=list)

    def say(self, text: str) -> None:
        self.parts.append(text)

    def _limit(self, measure: str, goal: str, figure: Estimate, form: str, limit: float,
               is_met: bool) -> None:
        is_certain = not figure.low < limit < figure.high
        self.goals.append(Goal(measure, f"{goal} {limit:{form}}", f"{figure:{form}}",
                               _verdict(is_met, is_certain), figure))

    def at_most(self, measure: str, limit: float, figure: Estimate, form: str = ".2f") -> None:
        self._limit(measure, "at most", figure, form, limit, figure.mean <= limit)

    def at_least(self, measure: str, limit: float, figure: Estimate, form: str = ".2f") -> None:
        self._limit(measure, "at least", figure, form, limit, figure.mean >= limit)

    def expect(self, measure: str, goal: str, figure: str, is_met: bool) -> None:
        self.goals.append(Goal(measure, goal, figure, _verdict(is_met)))

    def unmeasured(self, measure: str, why: str) -> None:
        self.goals.append(Goal(measure, "-", why, "not measured"))

    def same_memory(self, measure: str, short_bytes: int, long_bytes: int) -> None:
        """The slack is for buffers that a short trace may not have filled."""
        self.expect(measure, "within 10% and 8 MiB",
                    f"{short_bytes / MIB:.1f} MiB, then {long_bytes / MIB:.1f} MiB",
                    0 < long_bytes <= 1.1 * short_bytes + 8 * MIB)

    def __str__(self) -> str:
        lines = [(each.measure, each.goal, each.figure, each.verdict) for each in self.goals]
        goals = [table(("measure", "goal", "figure", "verdict"), *lines)] if lines else []
        return "\n\n".join(self.parts + goals)
