"""Injects faults into real servers under `perch adapt`, and counts its false alarms."""

import argparse
import re
from pathlib import Path

from bench.adapt import trial
from bench.adapt.faults import FAULTS
from bench.adapt.services import SERVICES
from scripts.processes import run_script


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench-adapt ARGS=", description=__doc__)
    parser.add_argument("--perch", type=Path, required=True)
    parser.add_argument("--traces", type=Path, required=True, help="a folder to keep them in")
    parser.add_argument("services", nargs="*", metavar="SERVICE",
                        help=f"of {', '.join(SERVICES)} (default: all)")
    parser.add_argument("--faults", default="", metavar="PATTERN", help="only these")
    parser.add_argument("--steady", type=float, default=900, metavar="SECONDS",
                        help="of steady load on each service (default: 900)")
    options = parser.parse_args()
    if unknown := set(options.services) - set(SERVICES):
        parser.error(f"no such service: {', '.join(unknown)}")
    return options


def describe(each: trial.Trial) -> str:
    title = f"{each.fault.name}{' (held out)' * each.fault.is_held_out}"
    if not (match := each.match()):
        return f"{title}: MISSED; found {[f['culprit'] for f in each.report['findings'][:5]]}"
    rank, finding = match
    return (f"{title}: {finding['culprit']}, at rank {rank}, after "
            f"{finding['named_us'] / 1e6 - each.injected:.1f} s")


def main() -> None:
    options = parse_options()
    options.traces.mkdir(parents=True, exist_ok=True)
    perch = options.perch.resolve()
    trials: list[trial.Trial] = []
    alarms = 0
    for name in options.services or SERVICES:
        with SERVICES[name]() as service:
            if options.steady:
                report = trial.steady(perch, service, options.steady,
                                      options.traces / f"{name}-steady.trace")
                count = len({finding["start_us"] for finding in report["findings"]})
                alarms += count
                print(f"{name}, steady: {count} alarms, {len(report['unsure'])} weak signals, "
                      f"cost {report['cost']:.2%}, stacks "
                      f"{report['sampled_us'] / report['watched_us']:.0%} of the time", flush=True)
            for fault in FAULTS:
                if fault.service == name and re.search(options.faults, fault.name):
                    stem = re.sub(r"\W+", "-", f"{name} {fault.name}")
                    trace = options.traces / f"{stem}.trace"
                    trials.append(trial.inject(perch, service, fault, trace))
                    print(f"{name}, {describe(trials[-1])}", flush=True)
    print(f"found {sum(bool(each.match()) for each in trials)} of {len(trials)} faults; {alarms} "
          f"alarms in {options.steady * len(options.services or SERVICES) / 60:.0f} steady minutes")


if __name__ == "__main__":
    run_script(main)
