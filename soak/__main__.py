"""Attaches to busy servers at random, kills perch, and checks that the servers come to no harm."""

import argparse
import json
import math
import multiprocessing
import random
import signal
import sys
from dataclasses import asdict
from pathlib import Path

from scripts.perch import Perch
from scripts.processes import require, run_script
from soak import summary
from soak.job import Job
from soak.results import Result
from soak.servers import mariadb, nginx, postgresql, redis, runtimes

SPECIES = {species.name: species for species in (
    postgresql.SPECIES, mariadb.SPECIES, nginx.SPECIES, redis.SPECIES,
    runtimes.JVM, runtimes.NODE, runtimes.GO)}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__,
                                     epilog="Totals are shared among the chosen servers.")
    parser.add_argument("servers", nargs="*", metavar="SERVER",
                        help=f"any of {', '.join(SPECIES)} (default: all)")
    parser.add_argument("--perch", type=Path, required=True, help="the executable")
    parser.add_argument("--killer", type=Path, required=True, help="the built kill_at_step.so")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), metavar="N",
                        help="for modes, durations and moments (default: a new one)")
    for name, default, meaning in (
        ("windows", 100_000, "in total"),
        ("attachments", 1000, "in total, not counting those that are killed"),
        ("kills", 1000, "at random moments, in total on the native servers"),
        ("runtime-kills", 600, "the same on the JVM, Node and Go"),
        ("stride", 1, "kill at every Nth step of attach and detach, or at none if 0"),
        ("memchecks", 100, "attachments of memcheck to MariaDB, and to Redis"),
        ("optimizations", 20, "attachments of the optimiser to each server"),
        ("jobs", 4, "servers at once; use 1 to time rescues"),
    ):
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N",
                            help=f"{meaning} (default: {default})")
    options = parser.parse_args()
    for name in options.servers:
        if name not in SPECIES:
            parser.error(f"no server is called {name}; choose from {', '.join(SPECIES)}")
    if options.jobs < 1 or min(options.windows, options.attachments, options.kills,
                               options.runtime_kills, options.stride, options.memchecks,
                               options.optimizations) < 0:
        parser.error("--jobs must be positive, and no count can be negative")
    return options


def plan(options: argparse.Namespace) -> list[Job]:
    chosen = [SPECIES[name] for name in options.servers or SPECIES]
    jobs = []
    for species in chosen:
        kills = options.kills if species.is_native else options.runtime_kills
        alike = sum(other.is_native == species.is_native for other in chosen)
        jobs.append(Job(Perch(options.perch.resolve()), options.killer.resolve(), species,
                        options.seed, windows=math.ceil(options.windows / len(chosen)),
                        attachments=math.ceil(options.attachments / len(chosen)),
                        kills=math.ceil(kills / alike), stride=options.stride,
                        memchecks=options.memchecks, optimizations=options.optimizations))
    return jobs


def become_worker() -> None:
    """A worker unwinds once, when its pool tells it to, and not also for the terminal."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))


def run_jobs(jobs: list[Job], at_once: int) -> list[Result]:
    results = []
    with multiprocessing.Pool(min(at_once, len(jobs)), become_worker) as pool:
        for result in pool.imap_unordered(Job.run, jobs):
            print(summary.describe(result), end="\n\n", flush=True)
            results.append(result)
        pool.close()
        pool.join()
    return results


def main() -> None:
    options = parse_options()
    jobs = plan(options)
    names = ", ".join(job.species.name for job in jobs)
    print(f"Soaking {names} with --seed {options.seed}\n", flush=True)
    results = run_jobs(jobs, options.jobs)
    print(summary.describe_totals(results))
    if options.json:
        report = {"seed": options.seed, **summary.totals(results),
                  "servers": [asdict(result) for result in results]}
        options.json.write_text(json.dumps(report, indent=2) + "\n")
    failed = [result.server for result in results if result.failure]
    require(not failed, f"{', '.join(failed)}, with --seed {options.seed}")


if __name__ == "__main__":
    run_script(main)
