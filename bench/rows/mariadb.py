"""The base cost on MariaDB, attached, beside DynamoRIO."""

from bench import coverage, throughput
from bench.results import Results, Samples
from bench.rig import Rig
from bench.summary import Summary

ROW = "mariadb"
LEAST_SHARE = 0.85


def measure(rig: Rig) -> Samples:
    return throughput.measure(rig, rig.choices.modes or ["base", "dynamorio"], rig.rounds(10, 5),
                              rig.seconds(10, 8))


def summarise(results: Results, summary: Summary) -> None:
    if turns := results.of(ROW, throughput.Turn):
        summary.say(throughput.as_table(turns))
        if base := throughput.shares(turns).get("base"):
            summary.at_least("base, share of native throughput", LEAST_SHARE, base)
    coverage.summarise(results, ROW, summary)
