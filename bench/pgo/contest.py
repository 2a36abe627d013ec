"""Times several builds of one program in turns, and compares what they gain."""

import json
import random
import statistics
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bench.estimates import RESAMPLINGS, Estimate
from scripts.perch import Perch

ORIGINAL, INSTRUMENTED, PERCH, PERF, UNPROFILED = (
    "original", "instrumented", "perch", "perf", "unprofiled")
TITLES = {
    INSTRUMENTED: "the optimiser's own instrumentation",
    PERCH: "perch, at a budget of 1%",
    PERF: "perf record, without branch records",
    UNPROFILED: "a rewrite with no profile",
}
RECORDING_SECONDS = 56  # attaching and leaving come on top

Round = Mapping[str, float]  # each build's speed


def run_rounds(builds: Sequence[str], speed_of: Callable[[str], float], count: int) -> list[Round]:
    dice = random.Random(1)
    rounds: list[Round] = [{build: speed_of(build) for build in dice.sample(builds, len(builds))}
                           for _ in range(1 + count)]
    return rounds[1:]  # the first one warms up


def _speed(rounds: Sequence[Round], build: str) -> float:
    return statistics.median(each[build] / each[ORIGINAL] for each in rounds)


def _share_of_gain(rounds: Sequence[Round], build: str) -> float:
    """Through the direct ratio of the two, which is less noisy than one of two gains."""
    best = _speed(rounds, INSTRUMENTED)
    ratio = statistics.median(each[build] / each[INSTRUMENTED] for each in rounds)
    return (ratio * best - 1) / (best - 1)


def _resampled(figure: Callable[[Sequence[Round], str], float], rounds: Sequence[Round],
               build: str) -> Estimate:
    dice = random.Random(1)
    cuts = statistics.quantiles(
        (figure(dice.choices(rounds, k=len(rounds)), build) for _ in range(5 * RESAMPLINGS)), n=40)
    return Estimate(figure(rounds, build), (cuts[0], cuts[-1]))


def summarise(title: str, rounds: Sequence[Round], perch: Perch, trace: Path) -> dict[str, Any]:
    """Prints the figures, and returns them with the samples."""
    info = json.loads(perch.run("info", trace, "--json"))
    print(f"\n== {title}\n\nperch recorded {info['branches']:,} branches in "
          f"{info['duration_us'] / 1e6:.0f} s, at a cost of {info['cost']:.2%}.\n")
    print(f"{'profile':40}{'speed':26}share of the instrumented gain")
    figures = {}
    for build in (build for build in TITLES if build in rounds[0]):
        speed, share = (_resampled(figure, rounds, build) for figure in (_speed, _share_of_gain))
        print(f"{TITLES[build]:40}{format(speed, '.3f'):26}"
              f"{'' if build == INSTRUMENTED else format(share, '.0%')}", flush=True)
        figures[build] = {"speed": vars(speed), "share_of_gain": vars(share)}
    return {"cost": info["cost"], "figures": figures, "rounds": rounds}
