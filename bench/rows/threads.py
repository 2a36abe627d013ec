"""The memory that a full trace takes in a target of 256 threads, which only wake to sleep again."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from bench import coverage, footprint
from bench.estimates import mean
from bench.pauses.compiler import build
from bench.pauses.targets import running_crowd
from bench.results import Results, Samples
from bench.rig import Rig
from bench.summary import KIB, Summary, table
from scripts.processes import require

ROW = "threads"
THREADS = 256
MOST_KIB = 256
OPTIONS = ("--full", "--cold")


@dataclass(frozen=True)
class Growth:
    """Bytes, of the whole process."""

    code: int
    data: int
    private: int


def _coverages(rig: Rig, pid: int, seconds: float) -> Iterator[coverage.Coverage]:
    with coverage.sampling(rig, [pid]), rig.perch.attached(pid, rig.trace, *OPTIONS):
        time.sleep(seconds)
    yield coverage.of_windows(rig, f"{THREADS} threads")


def measure(rig: Rig) -> Samples:
    if omission := footprint.omission():
        yield omission
        return
    seconds = rig.seconds(3, 2)
    with running_crowd(build("crowd", rig.folder), THREADS, 1) as pid:
        before = footprint.private_bytes(pid)
        for _ in range(rig.rounds(3, 2)):
            with rig.perch.attached(pid, rig.trace, *OPTIONS):
                time.sleep(seconds)
                code, data = footprint.cache_bytes([pid])
                growth = Growth(code, data, footprint.private_bytes(pid) - before)
            traced = sum(bool(each["branches"]) for each in rig.perch.info(rig.trace).thread_list)
            require(traced >= THREADS, f"only {traced} threads are in the trace")
            yield growth
        yield from coverage.if_wanted(rig, lambda: _coverages(rig, pid, seconds))


def summarise(results: Results, summary: Summary) -> None:
    if growths := results.of(ROW, Growth):
        parts = {"code": [each.code for each in growths],
                 "per-thread data": [each.data for each in growths],
                 "private memory and page tables": [each.private for each in growths],
                 "together": [each.code + each.data + each.private for each in growths]}
        shares = {name: mean([size / THREADS / KIB for size in sizes])
                  for name, sizes in parts.items()}
        summary.say(table(("", "KiB a thread"),
                          *((name, f"{share:.1f}") for name, share in shares.items())))
        summary.at_most("KiB for each idle thread", MOST_KIB, shares["together"], ".0f")
    coverage.summarise(results, ROW, summary)
