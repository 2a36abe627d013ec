"""What `sharing` costs threads that contend all the time, and what its advice gains."""

from dataclasses import dataclass

from bench import programs
from bench.estimates import geometric_mean
from bench.results import Results, Samples
from bench.rig import Rig, progress
from bench.rows.memory import ROOT
from bench.summary import Summary, table
from scripts.processes import Word, output_of, require

ROW = "contention"

# With their rounds.
CASES = {"neighbouring_counters": 400_000_000, "neighbouring_atomics": 50_000_000,
         "members_of_a_block": 400_000_000, "one_counter": 50_000_000, "one_lock": 15_000_000}


@dataclass(frozen=True)
class Round:
    """Seconds."""

    case: str
    native: float
    sharing: float
    padded: float


def measure(rig: Rig) -> Samples:
    program, told = rig.folder / "contenders", rig.folder / "told"
    output_of("gcc", "-O2", "-g", "-D_GNU_SOURCE", f"-I{ROOT / 'tests/e2e/programs'}",
              ROOT / "tests/e2e/shadow/contenders.c", "-o", program)
    sharing: list[Word] = [rig.perch.path, "run", "--cold", "-o", told, "-t", "sharing", "--"]
    for _ in range(rig.rounds(5, 3)):
        for case, rounds in CASES.items():
            command: list[Word] = [program, case, round(rounds * rig.choices.scale)]
            each = Round(case, *(programs.run([*words, "free"], rig.folder).seconds for words in (
                command, [*sharing, *command], [*command, "padded"])))
            require("sharing in the line" in told.read_text(), f"{case}: nothing was found")
            progress(str(each))
            yield each


def summarise(results: Results, summary: Summary) -> None:
    rounds = results.of(ROW, Round)
    if not rounds:
        return
    costs = [[each.sharing / each.native for each in rounds if each.case == case] for case in CASES]
    gains = [[each.native / each.padded for each in rounds if each.case == case] for case in CASES]
    summary.say(table(("", "sharing over native", "speed after its advice"),
                      *((case, f"{geometric_mean(cost):.2f}", f"{geometric_mean(gain):.2f}")
                        for case, cost, gain in zip(CASES, costs, gains))))
    summary.at_most("sharing over native, under contention", 5, geometric_mean(*costs))
    summary.at_least("speed after its advice", 1, geometric_mean(*gains))
