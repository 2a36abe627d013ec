"""Overlap against overhead on MariaDB, at several budgets. The costs need the `budget` row."""

from pathlib import Path

from bench import recordings
from bench.database import database
from bench.overlap import full_profile
from bench.recordings import Recording
from bench.results import Results, Samples
from bench.rig import Rig
from bench.rows import budget
from bench.summary import Summary
from scripts.processes import output_of, scratch_folder

ROW = "accuracy"
PERCENTS = (0.5, 1, 2, 5)

PLOT_SETTINGS = """
set terminal svg size 640,360 font "sans-serif,13" background "white"
set xlabel "share of the throughput lost, perch's CPU time included"
set ylabel "overlap with a full trace"
set logscale x 2
set xtics (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50)
set format "%g%%"
set offsets graph 0.05, graph 0.05, 0, graph 0.05
set yrange [*:100]
set grid
set key bottom right
"""


def measure(rig: Rig) -> Samples:
    seconds = rig.seconds(budget.SECONDS, 15)
    with database() as db:
        full = full_profile(rig, db, min(seconds, budget.FULL_TRACE_SECONDS))
        for percent in PERCENTS:
            yield recordings.record(rig, db, percent, seconds, full)


def summarise(results: Results, summary: Summary) -> None:
    if own := results.of(ROW, Recording):
        summary.say(budget.as_table(own, budget.cost_model(results)))


def plot(results: Results, path: Path) -> bool:
    """One curve for each length of recording. Says whether there was anything to plot."""
    own, model = results.of(ROW, Recording), budget.cost_model(results)
    if not own or not model:
        return False
    everything = sorted(own + budget.usual_recordings(results), key=lambda each: each.duty)
    script, curves = [PLOT_SETTINGS], []
    for number, seconds in enumerate(sorted({each.duration for each in everything}), 1):
        script.append(f"$curve{number} << END")
        for each in everything:
            if each.duration == seconds:
                cost = model.cost(each).through(lambda share: max(0.01, 100 * share))
                script.append(f"{cost.mean} {100 * each.overlap} {cost.low} {cost.high}")
        script.append("END")
        curves.append(f'$curve{number} with xerrorlines pointtype 7 pointsize 0.6 linewidth 1.5 '
                      f'title "recorded for {seconds:g} s"')
    with scratch_folder() as folder:
        (folder / "plot").write_text("\n".join([*script, "plot " + ", ".join(curves)]))
        path.write_text(output_of("gnuplot", "--default-settings", folder / "plot"))
    return True
