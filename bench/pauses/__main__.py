"""Measures how long perch holds threads: by its own account, from inside, and by the kernel's."""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from bench.pauses.kernel import kernel_problem
from bench.pauses.results import LEGEND, Result, summarise
from bench.pauses.series import Plan, Rig
from bench.pauses.targets import crowd, limited_mariadb, saturated_mariadb
from scripts.perch import Perch
from scripts.processes import run_script, scratch_folder

TARGETS = {"limited": limited_mariadb, "saturated": saturated_mariadb, "crowd": crowd}
MODES = {"default": (), "fast": ("--window", "5ms", "--every", "15ms"), "full": ("--full",)}
SHORT_SECONDS = 0.25
CROWD_SECONDS = 1.0  # in which each of its threads wakes three times

SCENARIOS = [*(f"{load}-{mode}-{length}" for load in ("limited", "saturated") for mode in MODES
               for length in ("short", "long")),
             "crowd-default-short", "crowd-full-short"]


def plan_of(scenario: str, seconds: float) -> Plan:
    target, mode, length = scenario.split("-")
    if length == "long":
        return Plan(MODES[mode], 1, seconds)
    each = CROWD_SECONDS if target == "crowd" else SHORT_SECONDS
    return Plan(MODES[mode], max(1, round(seconds / each)), each)


def scenarios_named(name: str) -> list[str]:
    return [each for each in SCENARIOS if set(name.split("-")) <= set(each.split("-"))]


def measure(rig: Rig, scenarios: list[str], seconds: float) -> Iterator[Result]:
    for name, start in TARGETS.items():
        if chosen := [each for each in scenarios_named(name) if each in scenarios]:
            with start(rig.folder) as target:
                for scenario in chosen:
                    plan = plan_of(scenario, seconds)
                    yield summarise(scenario, target, plan, rig.measure(target, plan))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m bench.pauses", description=__doc__,
        epilog="example: make pauses ARGS='limited-fast crowd --seconds 2'")
    parser.add_argument(
        "names", nargs="*", default=SCENARIOS, metavar="SCENARIO",
        help="TARGET-MODE-LENGTH, or some of the three (default: all). TARGET is MariaDB, "
        "`limited` to 40%% of its throughput or `saturated`, or a `crowd` of 3,000 threads. MODE "
        "is `default`, `fast` (5 ms in 15) or `full`. LENGTH is `short`, for many attachments, "
        "or `long`")
    parser.add_argument("--perch", type=Path, default=Path("build/perch"), help="the executable")
    parser.add_argument("--seconds", type=float, default=4,
                        help="of recording in each scenario (default: 4)")
    parser.add_argument("--no-kernel", action="store_true",
                        help="do without perf, which takes a little time from the target")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    options = parser.parse_args()
    for name in options.names:
        if not scenarios_named(name):
            parser.error(f"there is no scenario {name}; choose from {', '.join(SCENARIOS)}")
    if options.seconds < SHORT_SECONDS:
        parser.error(f"--seconds must be at least {SHORT_SECONDS}")
    return options


def main() -> None:
    options = parse_options()
    perch = Perch(options.perch.resolve())
    scenarios = [each for name in options.names for each in scenarios_named(name)]
    results = []
    with scratch_folder() as folder:
        problem = None if options.no_kernel else kernel_problem(folder, perch)
        if problem:
            print(f"The kernel's view is left out, because {problem}.", file=sys.stderr)
        rig = Rig(perch, folder, asks_kernel=not options.no_kernel and not problem)
        for result in measure(rig, scenarios, options.seconds):
            print(result.as_text(), end="\n\n", flush=True)
            results.append(asdict(result))
    print(LEGEND)
    if options.json:
        options.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    run_script(main)
