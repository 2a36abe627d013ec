"""Averages, lines and percentiles, with 95% confidence intervals."""

import math
import random
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from scripts.processes import require

# Student's t at 97.5%, by degrees of freedom. Those in between take the next lower, wider one.
T_QUANTILES = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 7: 2.365, 8: 2.306,
               9: 2.262, 12: 2.179, 15: 2.131, 20: 2.086, 30: 2.042, 60: 2.000}
RESAMPLINGS = 200

Latencies = Sequence[int]


@dataclass(frozen=True)
class Estimate:
    mean: float
    interval: tuple[float, float] | None = None  # None if there are too few samples for one

    def __format__(self, form: str) -> str:
        if not self.interval:
            return f"{self.mean:{form}}"
        return f"{self.mean:{form}} ({self.low:{form}} to {self.high:{form}})"

    @property
    def low(self) -> float:
        return self.interval[0] if self.interval else self.mean

    @property
    def high(self) -> float:
        return self.interval[1] if self.interval else self.mean

    def through(self, monotonic: Callable[[float], float]) -> "Estimate":
        ends = monotonic(self.low), monotonic(self.high)
        return Estimate(monotonic(self.mean), (min(ends), max(ends)) if self.interval else None)


def _around(middle: float, variance: float, freedom: int) -> Estimate:
    if freedom < 1:
        return Estimate(middle)
    error = T_QUANTILES[max(each for each in T_QUANTILES if each <= freedom)] * math.sqrt(variance)
    return Estimate(middle, (middle - error, middle + error))


def _weighted_sum(terms: Sequence[tuple[float, Sequence[float]]]) -> Estimate:
    """Of the means of independent groups, with Welch's degrees of freedom."""
    middle = sum(weight * statistics.fmean(group) for weight, group in terms)
    if any(len(group) < 2 for _, group in terms):
        return Estimate(middle)
    parts = [(weight**2 * statistics.variance(group) / len(group), len(group) - 1)
             for weight, group in terms]
    variance = sum(part for part, _ in parts)
    if not variance:
        return Estimate(middle, (middle, middle))
    return _around(middle, variance, round(variance**2 / sum(part**2 / n for part, n in parts)))


def mean(values: Sequence[float]) -> Estimate:
    return _weighted_sum([(1, values)])


def difference(values: Sequence[float], baseline: Sequence[float]) -> Estimate:
    return _weighted_sum([(1, values), (-1, baseline)])


def geometric_mean(*groups: Sequence[float]) -> Estimate:
    """Each group counts alike, however many ratios it has."""
    return _weighted_sum([(1 / len(groups), [math.log(ratio) for ratio in group])
                          for group in groups]).through(math.exp)


class Line:
    """The least-squares line through three points or more."""

    def __init__(self, points: Sequence[tuple[float, float]]) -> None:
        xs, ys = zip(*points)
        self.slope, self.intercept = statistics.linear_regression(xs, ys)
        self._count = len(points)
        self._centre = statistics.fmean(xs)
        self._spread = sum((x - self._centre)**2 for x in xs)
        self._scatter = (sum((y - self.intercept - self.slope * x)**2 for x, y in points)
                         / (self._count - 2))

    def at(self, x: float) -> Estimate:
        variance = self._scatter * (1 / self._count + (x - self._centre)**2 / self._spread)
        return _around(self.intercept + self.slope * x, variance, self._count - 2)


def p99(groups: Iterable[Latencies]) -> int:
    pool = sorted(latency for group in groups for latency in group)
    require(pool, "there are too few transactions for a percentile; record for longer")
    return pool[math.ceil(0.99 * len(pool)) - 1]


def p99_ratio(pairs: Sequence[tuple[Latencies, Latencies]]) -> Estimate:
    """All first members pooled, over all second ones.

    Slow transactions come in bunches, so the interval is from resampling whole pairs.
    """
    def ratio(chosen: Sequence[tuple[Latencies, Latencies]]) -> float:
        return p99(first for first, _ in chosen) / p99(second for _, second in chosen)

    if len(pairs) < 2:
        return Estimate(ratio(pairs))
    pairs = [(sorted(first), sorted(second)) for first, second in pairs]  # pools then sort faster
    dice = random.Random(1)
    cuts = statistics.quantiles(
        (ratio(dice.choices(pairs, k=len(pairs))) for _ in range(RESAMPLINGS)), n=40)
    return Estimate(ratio(pairs), (cuts[0], cuts[-1]))
