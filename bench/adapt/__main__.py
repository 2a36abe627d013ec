"""Injects faults into real servers under `perch adapt` and under fixed tracing, counts false
alarms, and overloads a page in Firefox."""

import argparse
import re
import statistics
import time
from pathlib import Path

from bench.adapt import firefox, fixed, trial
from bench.adapt.faults import FAULTS, Fault
from bench.adapt.services import SERVICES, Service
from scripts.processes import run_script

TRACERS = {each.__name__: each for each in (trial.adaptive, fixed.minimal, fixed.budgeted,
                                            fixed.full)}
SUBJECTS = [*SERVICES, "firefox"]

Outcomes = dict[str, list[trial.Outcome]]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench-adapt ARGS=", description=__doc__)
    parser.add_argument("--perch", type=Path, required=True)
    parser.add_argument("--traces", type=Path, required=True, help="a folder to keep them in")
    parser.add_argument("subjects", nargs="*", metavar="SUBJECT", default=SUBJECTS,
                        help=f"of {', '.join(SUBJECTS)} (default: all)")
    parser.add_argument("--faults", default="", metavar="PATTERN", help="only these")
    parser.add_argument("--tracers", default="", metavar="PATTERN",
                        help=f"only these of {', '.join(TRACERS)}")
    parser.add_argument("--steady", type=float, default=900, metavar="SECONDS",
                        help="of steady load on each server (default: 900)")
    options = parser.parse_args()
    if unknown := set(options.subjects) - set(SUBJECTS):
        parser.error(f"no such subject: {', '.join(unknown)}")
    options.perch = options.perch.resolve()
    return options


def count_alarms(options: argparse.Namespace, name: str, service: Service) -> int:
    report = trial.steady(options.perch, service, options.steady,
                          options.traces / f"{name}-steady.trace")
    count = len({finding["start_us"] for finding in report["findings"]})
    print(f"{name}, steady: {count} alarms, {len(report['unsure'])} weak signals, "
          f"cost {report['cost']:.2%}, {trial.events_of(report):,} events, stacks "
          f"{report['sampled_us'] / report['watched_us']:.0%} of the time", flush=True)
    return count


def try_fault(options: argparse.Namespace, service: Service, fault: Fault,
              outcomes: Outcomes) -> None:
    print(f"{fault.service}, {fault.name}{' (held out)' * fault.is_held_out}", flush=True)
    for name, so_far in outcomes.items():
        stem = re.sub(r"\W+", "-", f"{fault.service} {fault.name} {name}")
        outcome = TRACERS[name](options.perch, service, fault, options.traces / f"{stem}.trace")
        so_far.append(outcome)
        print(f"  {name:9}{'found' if outcome.is_found else 'MISSED':7}{outcome.events:15,} events"
              f"{outcome.cost:8.1%}  {outcome.remark or ', '.join(outcome.suspects):.90}",
              flush=True)
        time.sleep(1)  # for the clients to catch up


def main() -> None:
    options = parse_options()
    options.traces.mkdir(parents=True, exist_ok=True)
    outcomes: Outcomes = {name: [] for name in TRACERS if re.search(options.tracers, name)}
    alarms: list[int] = []
    for name in (name for name in options.subjects if name in SERVICES):
        with SERVICES[name]() as service:
            if options.steady:
                alarms.append(count_alarms(options, name, service))
            for fault in FAULTS:
                if fault.service == name and re.search(options.faults, fault.name):
                    try_fault(options, service, fault, outcomes)
    if "firefox" in options.subjects:
        firefox.overload(options.perch, options.traces / "firefox.trace")

    if alarms:
        print(f"{sum(alarms)} alarms in {options.steady * len(alarms) / 60:.0f} steady minutes")
    for name, runs in outcomes.items():
        if runs:
            print(f"{name}: found {sum(run.is_found for run in runs)} of {len(runs)}, with "
                  f"{sum(run.events for run in runs):,} events, at a median cost of "
                  f"{statistics.median(run.cost for run in runs):.1%}")


if __name__ == "__main__":
    run_script(main)
