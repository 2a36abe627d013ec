"""What `--budget 1%` costs MariaDB, and how accurate its profile is."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench import coverage, duties, recordings
from bench.database import Database, database
from bench.duties import CostModel, Slice
from bench.estimates import Estimate
from bench.overlap import full_profile
from bench.recordings import Recording
from bench.results import Results, Samples
from bench.rig import Rig
from bench.summary import Summary, table

ROW = "budget"
PERCENT = 1
SECONDS = 60
FULL_TRACE_SECONDS = 5
SLICE_SECONDS = 2.0
MOST_LATENCY_RISE = 0.05
LEAST_OVERLAP = 0.95


def _coverages(rig: Rig, db: Database, window: float,
               seconds: float) -> Iterator[coverage.Coverage]:
    with db.running():
        coverage.sample(rig, duties.slice_command(rig, db, window, max(duties.DUTIES), seconds),
                        [db.server.pid], 5000)
    yield coverage.of_windows(rig, f"windows of {window * 1000:.0f} ms")


def measure(rig: Rig) -> Samples:
    seconds = rig.seconds(SECONDS, SECONDS)
    with database() as db:
        full = full_profile(rig, db, min(seconds, FULL_TRACE_SECONDS))
        windows = []
        for _ in range(rig.slow_rounds(3, 1)):
            recording = recordings.record(rig, db, PERCENT, seconds, full)
            windows += recording.windows
            yield recording
            with db.apart():
                yield replace(recordings.record(rig, db, PERCENT, seconds, full), is_apart=True)
        window = statistics.fmean(windows)  # so that a second in windows opens as many
        slice_seconds = max(SLICE_SECONDS, 8 * window)
        yield from duties.measure(rig, db, window, rig.rounds(15, 6), slice_seconds)
        yield from coverage.if_wanted(rig, lambda: _coverages(rig, db, window, slice_seconds))


def usual_recordings(results: Results) -> list[Recording]:
    """The others are a control: they show what is lost when the client has a CPU of its own."""
    return [each for each in results.of(ROW, Recording) if not each.is_apart]


def cost_model(results: Results) -> CostModel | None:
    slices = results.of(ROW, Slice)
    return CostModel(slices) if len(slices) >= len(duties.DUTIES) else None


def as_table(all_recordings: Sequence[Recording], model: CostModel | None) -> str:
    columns = [{
        "recording": f"{each.budget_percent:g}% for {each.duration:g} s"
                     + (", apart" if each.is_apart else ""),
        "windows": f"{len(each.windows)} of {each.window * 1000:.0f} ms",
        "duty": f"{each.duty:.2%}",
        "perch's CPU time": f"{each.perch_cpu:.2f} s, {each.perch_cpu_share:.2%}",
        "cost, derived": f"{model.cost(each):.2%}" if model else "-",
        "throughput lost around windows": f"{each.local_loss:.2%}",
        "throughput lost against native": f"{each.direct_loss:.1%}",
        "p99 over undisturbed": f"{each.latency_rise:+.1%}",
        "p99 and native p99, ms": f"{each.p99 / 1000:.2f}, {each.native_p99 / 1000:.2f}",
        "overlap": f"{each.overlap:.2%}",
        "lost; gaps": f"{each.lost}; {coverage.gaps_text(each.gaps)}",
    } for each in all_recordings]
    return table(*((key, *(column[key] for column in columns)) for key in columns[0]))


def summarise(results: Results, summary: Summary) -> None:
    """Of several recordings, the worst is held against each goal."""
    def worst(figures: Iterator[Estimate]) -> Estimate:
        return max(figures, key=lambda each: each.mean)

    own, model = usual_recordings(results), cost_model(results)
    if own:
        summary.say(as_table(results.of(ROW, Recording), model))
        summary.at_least("length of the recording, s", SECONDS,
                         Estimate(min(each.duration for each in own)), "g")
        if model:
            summary.at_most("cost with perch's CPU time, derived", PERCENT / 100,
                            worst(map(model.cost, own)), ".2%")
            model.summarise(summary)
        summary.at_most("throughput lost around windows", PERCENT / 100,
                        worst(each.local_loss for each in own), ".2%")
        summary.at_most("throughput lost against native", PERCENT / 100,
                        worst(each.direct_loss for each in own), ".1%")
        summary.at_most("rise of the 99th-percentile latency", MOST_LATENCY_RISE,
                        worst(each.latency_rise for each in own), ".1%")
        summary.at_least("overlap with a full trace", LEAST_OVERLAP,
                         Estimate(min(each.overlap for each in own)), ".1%")
    coverage.summarise(results, ROW, summary)
