"""The results as text."""

import math
from collections.abc import Iterator

from soak.results import KillTally, Result


def _percentile(values: list[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]


def _spread(milliseconds: list[float]) -> str:
    return f"{_percentile(milliseconds, 0.5):.1f} / {_percentile(milliseconds, 0.99):.1f} ms"


def _describe_kills(tally: KillTally) -> str:
    text = f"{tally.kills:,} kills, {len(tally.harms)} did harm"
    if tally.harms:
        text += f" ({len(tally.harms) / tally.kills:.1%})"
    if tally.retries:
        text += f", {tally.retries} clean-ups repeated"
    if tally.unmapped_ms:
        text += f"; out in {_spread(tally.evacuated_ms)}, unmapped in {_spread(tally.unmapped_ms)}"
    return text


def _rows(result: Result) -> Iterator[tuple[str, str]]:
    if result.cache_share is not None:
        gaps = ", ".join(f"{count:,} {reason}" for reason, count in result.gaps.items() if count)
        yield "in the cache", f"{result.cache_share:.2%} of samples; gaps: {gaps or 'none'}"
    for kind, tally in result.traces.items():
        yield kind, (f"{tally.attachments:,} attachments, {tally.windows:,} windows, "
                     f"{tally.branches:,} branches")
    if result.growth:
        yield "rises - falls", ", ".join(f"{resource} {trend.rises} - {trend.falls}"
                                         for resource, trend in result.growth.items())
    for victim, kills in result.kills.items():
        yield f"random, {victim}", _describe_kills(kills)
    for sweep, kills in result.steps.items():
        yield sweep, _describe_kills(kills)
    if result.optimizations:
        yield "optimize", f"{result.optimizations:,} attachments, {result.rebuilds:,} rebuilds"
    if result.memchecks:
        yield "memcheck", f"{result.memchecks:,} attachments, {result.memcheck_errors:,} errors"


def describe(result: Result) -> str:
    verdict = "FAILED" if result.failure else "passed"
    return "\n".join([f"{result.server}: {verdict} in {result.seconds:.0f} s",
                      *(f"  {label:21}{text}" for label, text in _rows(result)),
                      *([result.failure] if result.failure else [])])


def totals(results: list[Result]) -> dict[str, int]:
    kills = [tally for result in results for tally in result.kills.values()]
    return {
        "windows": sum(result.windows for result in results),
        "attachments": sum(result.attachments for result in results),
        "random_kills": sum(tally.kills for tally in kills),
        "harmful_kills": sum(len(tally.harms) for tally in kills),
        "step_kills": sum(tally.kills for result in results for tally in result.steps.values()),
    }


def describe_totals(results: list[Result]) -> str:
    counts = (f"{count:,} {name.replace('_', ' ')}" for name, count in totals(results).items())
    return f"Times are the median / 99th percentile.\nIn all: {', '.join(counts)}."
