"""Averages of ratios, each of which compares two neighbouring runs."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

# Student's t at 97.5%, by degrees of freedom. Those in between take the next lower, wider one.
T_QUANTILES = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 7: 2.365, 8: 2.306,
               9: 2.262, 12: 2.179, 15: 2.131, 20: 2.086, 30: 2.042, 60: 2.000}


@dataclass(frozen=True)
class Estimate:
    mean: float
    interval: tuple[float, float] | None  # 95% confidence; None after a single round

    def __str__(self) -> str:
        if not self.interval:
            return f"{self.mean:.2f}"
        return f"{self.mean:.2f} ({self.interval[0]:.2f}-{self.interval[1]:.2f})"


def estimate(ratios: Sequence[float]) -> Estimate:
    """The geometric mean."""
    mean = statistics.geometric_mean(ratios)
    if len(ratios) < 2:
        return Estimate(mean, None)
    t = T_QUANTILES[max(freedom for freedom in T_QUANTILES if freedom < len(ratios))]
    error = statistics.stdev(map(math.log, ratios)) / math.sqrt(len(ratios))
    return Estimate(mean, (mean * math.exp(-t * error), mean * math.exp(t * error)))
