"""Random ways to record."""

import math
from dataclasses import dataclass
from random import Random

from scripts.processes import SLOWDOWN

KINDS = ("windows", "full", "windows with bursts", "full with bursts")


@dataclass(frozen=True)
class Mode:
    options: list[str]
    period: float | None  # of the windows, in seconds


def log_uniform(random: Random, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def _whole(random: Random, low: int, high: int) -> int:
    return round(log_uniform(random, low, high))


def random_mode(random: Random, kind: str) -> Mode:
    bursts = []
    if "bursts" in kind:
        bursts = ["--burst", str(_whole(random, 1, 5000)), "--skip", str(_whole(random, 1, 50_000))]
    if "full" in kind:
        return Mode(["--full", *bursts], None)
    window = _whole(random, 1, 25 if random.random() < 0.1 else 4) * SLOWDOWN
    period = window + _whole(random, 1, 6) * SLOWDOWN
    return Mode(["--window", f"{window}ms", "--every", f"{period}ms", *bursts], period / 1000)
