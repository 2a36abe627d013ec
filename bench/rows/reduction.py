"""The overhead of two tracers on DynamoRIO, always on, over that of the `budget` row."""

from bench import throughput
from bench.estimates import Estimate
from bench.results import Results, Samples
from bench.rig import Rig
from bench.rows import budget
from bench.summary import Summary, table

ROW = "reduction"
LEAST_REDUCTION = 1223  # against clean calls
LEAST_OVERLAP = 0.9


def measure(rig: Rig) -> Samples:
    return throughput.measure(rig, ["clean-call", "inline"], rig.rounds(10, 4), rig.seconds(2, 2))


def _overhead(share: float) -> float:
    """How much longer a transaction takes, at that share of the native throughput."""
    return 1 / share - 1


def _reduction(theirs: Estimate, ours: Estimate) -> Estimate:
    """Where our overhead cannot be told from zero, only the lower bound means anything."""
    least = theirs.low / ours.high
    if ours.low <= 0:
        return Estimate(least)
    return Estimate(theirs.mean / ours.mean, (least, theirs.high / ours.low))


def summarise(results: Results, summary: Summary) -> None:
    measure = "reduction against clean calls"
    turns = results.of(ROW, throughput.Turn)
    recordings, model = budget.usual_recordings(results), budget.cost_model(results)
    if turns:
        summary.say(throughput.as_table(turns))
    if not (turns and recordings and model):
        summary.unmeasured(measure, "it needs DynamoRIO and the budget row")
        return

    cost, recording = max(zip(map(model.cost, recordings), recordings),
                          key=lambda pair: pair[0].mean)
    ours = cost.through(lambda lost: _overhead(1 - lost))
    if ours.high <= 0:
        summary.unmeasured(measure, "the budget row has only noise")
        return
    theirs = {mode: share.through(_overhead) for mode, share in throughput.shares(turns).items()}
    title = "reduction" if ours.low > 0 else "reduction, lower bound"
    summary.say(table(("", "overhead", title), ("perch", f"{ours:.2%}", ""),
                      *((mode, f"{each:.0%}", f"{_reduction(each, ours):.0f}")
                        for mode, each in theirs.items())))
    summary.at_least(measure, LEAST_REDUCTION, _reduction(theirs["clean-call"], ours), ".0f")
    summary.at_least("overlap of that recording", LEAST_OVERLAP, Estimate(recording.overlap), ".1%")
