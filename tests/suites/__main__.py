"""Runs other people's test suites natively and under fast windows, and compares the outcomes."""

import argparse
from functools import partial
from multiprocessing import Pool
from pathlib import Path

from scripts.perch import Perch
from scripts.processes import require, run_script
from tests.suites import cpython, stress_ng
from tests.suites.comparison import compare
from tests.suites.subject import Subject

SHORT_FORM = ["test_os", "test_epoll", "cpu", "mmap", "sigsegv", "timer", "fork", "mutex"]


def choose(names: list[str]) -> list[Subject]:
    groups = {"cpython": cpython.modules(), "stress-ng": stress_ng.stressors()}
    subjects = {subject.name: subject for group in groups.values() for subject in group}
    groups["short"] = [subjects[name] for name in SHORT_FORM]
    groups |= {name: [subject] for name, subject in subjects.items()}
    for name in names:
        require(name in groups, f"there is no suite {name}; choose from {', '.join(groups)}")
    return list(dict.fromkeys(subject for name in names for subject in groups[name]))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m tests.suites", description=__doc__,
        epilog="example: make suites ARGS='test_signal sigsegv --jobs 2'")
    parser.add_argument("names", nargs="*", default=["cpython", "stress-ng"], metavar="NAME",
                        help="cpython or one of its modules, stress-ng or one of its stressors, "
                        "or short for a few of each (default: all)")
    parser.add_argument("--perch", type=Path, default=Path("build/perch"), help="the executable")
    parser.add_argument("--jobs", type=int, default=1, help="how many run at once (default: 1)")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be above 0")
    return options


def main() -> None:
    options = parse_options()
    subjects = choose(options.names)
    results = []
    with Pool(options.jobs) as pool:
        for result in pool.imap_unordered(partial(compare, Perch(options.perch.resolve())),
                                          subjects):
            print(result.as_text(), flush=True)
            results.append(result)
        pool.close()
        pool.join()
    failed = [result.name for result in results if result.faults]
    alike = sum(result.alike for result in results)
    print(f"\n{alike} tests passed alike, and "
          f"{sum(len(result.excused) for result in results)} differed for known causes.")
    require(not failed, ", ".join(failed))
    require(alike, "no test ran")


if __name__ == "__main__":
    run_script(main)
