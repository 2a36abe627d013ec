"""The cache memory of 50 nginx workers against that of one, for the same requests."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from bench import coverage, footprint
from bench.estimates import geometric_mean
from bench.nginx import Nginx, private_nginx
from bench.results import Results, Samples
from bench.rig import Rig, progress
from bench.summary import MIB, Summary, table
from scripts.perch import has_cache
from scripts.processes import require, wait_until

ROW = "workers"
WORKERS = 50
REQUESTS = 2000
MOST_RATIO = 2
OPTIONS = ("--full", "--cold", "--children")


@dataclass(frozen=True)
class Pair:
    """Bytes of code, then of per-thread data. The master, being root, has a cache apart."""

    one: list[int]
    many: list[int]


def _wait_for_caches(server: Nginx) -> None:
    wait_until(lambda: all(map(has_cache, server.workers())), "perch attaches to all workers")
    time.sleep(0.5)


def _cache_bytes(rig: Rig, workers: int) -> list[int]:
    with private_nginx(workers) as server:
        with rig.perch.attached(server.pid, rig.trace, *OPTIONS):
            _wait_for_caches(server)
            server.fetch(REQUESTS)
            sizes = footprint.cache_bytes(server.workers())
        threads = rig.perch.info(rig.trace).thread_list
        require({each["pid"] for each in threads if each["branches"]} >= set(server.workers()),
                "some workers are not in the trace")
    return list(sizes)


def _coverages(rig: Rig) -> Iterator[coverage.Coverage]:
    with (private_nginx(WORKERS) as server, coverage.sampling(rig, server.workers()),
          rig.perch.attached(server.pid, rig.trace, *OPTIONS)):
        _wait_for_caches(server)
        server.fetch(REQUESTS)
    yield coverage.of_windows(rig, f"{WORKERS} workers")


def measure(rig: Rig) -> Samples:
    if omission := footprint.omission():
        yield omission
        return
    for _ in range(rig.rounds(3, 2)):
        pair = Pair(_cache_bytes(rig, 1), _cache_bytes(rig, WORKERS))
        progress(f"{sum(pair.one) / MIB:.1f} MiB for one, {sum(pair.many) / MIB:.1f} MiB for all")
        yield pair
    yield from coverage.if_wanted(rig, lambda: _coverages(rig))


def summarise(results: Results, summary: Summary) -> None:
    if pairs := results.of(ROW, Pair):
        lines = []
        for name, part in (("code", slice(1)), ("per-thread data", slice(1, 2)),
                           ("together", slice(2))):
            sizes = [(sum(each.one[part]), sum(each.many[part])) for each in pairs]
            ratio = geometric_mean([many / one for one, many in sizes])
            lines.append((name, *(f"{geometric_mean(each).mean / MIB:.2f}" for each in zip(*sizes)),
                          f"{ratio:.2f}"))
            if name != "per-thread data":
                summary.at_most(f"{WORKERS} workers over one, {name}", MOST_RATIO, ratio)
        summary.say(table(("MiB", "one worker", f"{WORKERS} workers", "ratio"), *lines))
    coverage.summarise(results, ROW, summary)
