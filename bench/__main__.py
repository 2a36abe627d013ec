"""Measures what `perch record --full` costs, against native runs interleaved with it."""

import argparse
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from bench.meters import PeakMemory, perf_problem
from bench.programs import PROGRAMS
from bench.results import MemoryCheck, Results, Round, Series
from bench.subjects import Bench, Database, Program, Subject
from scripts.mariadb import private_server
from scripts.perch import Perch
from scripts.processes import require, run_script, scratch_folder
from scripts.sysbench import running_load

BENCHMARKS = [*PROGRAMS, "mariadb", "memory"]
MARIADB_SECONDS = 10


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Runner:
    def __init__(self, bench: Bench, rounds: int, scale: float, timing_only: bool) -> None:
        self._bench = bench
        self._rounds = rounds
        self._scale = scale
        self._reads_traces = not timing_only
        problem = None if timing_only else perf_problem(bench.folder)
        if problem:
            progress(f"The share of time in the cache is left out, because {problem}.")
        self._samples = not timing_only and not problem

    def _program(self, name: str, scale: float) -> Program:
        return Program(self._bench, PROGRAMS[name](self._bench.folder, scale))

    def _round(self, subject: Subject, native_first: bool,
               quiet: Callable[[], AbstractContextManager[None]]) -> Round:
        memory = PeakMemory(self._bench.perch)
        if native_first:
            native, recorded = subject.native(), subject.recorded(memory)
        else:
            recorded, native = subject.recorded(memory), subject.native()
        with quiet():
            info = self._bench.perch.info(self._bench.trace) if self._reads_traces else None
        trace_bytes = self._bench.trace.stat().st_size
        self._bench.trace.unlink()  # or the kernel writes it back during the next run
        return Round(native, recorded, trace_bytes, memory.bytes, info)

    def _measure(self, subjects: dict[str, Subject],
                 quiet: Callable[[], AbstractContextManager[None]] = nullcontext) -> list[Series]:
        """Takes turns, so that a drift in the machine's speed touches all alike."""
        all_series = [Series(name) for name in subjects]
        for number in range(1, self._rounds + 1):
            for series in all_series:
                result = self._round(subjects[series.name], number % 2 == 1, quiet)
                series.rounds.append(result)
                progress(f"round {number}/{self._rounds}: {series.name} {result.ratio:.2f}")
        for series in all_series if self._samples else []:
            progress(f"sampling {series.name}")
            series.cache_share = subjects[series.name].cache_share()
        return all_series

    def programs(self, names: list[str]) -> list[Series]:
        return self._measure({name: self._program(name, self._scale) for name in names})

    def mariadb(self) -> Series:
        with private_server() as server, running_load(server, "oltp_read_only") as load:
            database = Database(self._bench, server, load, MARIADB_SECONDS * self._scale)
            return self._measure({"mariadb": database}, load.paused)[0]

    def _trace_and_peak_bytes(self, scale: float) -> tuple[int, int]:
        """bzip2 has the most trace for the least code, and it is the same code at any scale."""
        memory = PeakMemory(self._bench.perch)
        self._program("bzip2", scale).recorded(memory)
        return self._bench.trace.stat().st_size, memory.bytes

    def memory(self) -> MemoryCheck:
        progress("comparing a short and a long recording")
        return MemoryCheck(*self._trace_and_peak_bytes(self._scale / 2),
                           *self._trace_and_peak_bytes(self._scale * 4))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m bench", description=__doc__,
        epilog="example: make bench ARGS='lua5.4 cc1 --rounds 2 --scale 0.3 --timing-only'")
    parser.add_argument("benchmarks", nargs="*", default=BENCHMARKS, metavar="BENCHMARK",
                        help=f"any of {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--perch", type=Path, default=Path("build/perch"), help="the executable")
    parser.add_argument("--rounds", type=int, default=5, help="pairs of runs (default: 5)")
    parser.add_argument("--scale", type=float, default=1, help="of each run's length (default: 1)")
    parser.add_argument("--timing-only", action="store_true",
                        help="neither read the traces nor sample the target")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    options = parser.parse_args()
    for name in set(options.benchmarks) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {name}; choose from {', '.join(BENCHMARKS)}")
    if options.rounds < 1 or options.scale <= 0:
        parser.error("--rounds and --scale must be above 0")
    return options


def main() -> None:
    options = parse_options()
    with scratch_folder() as folder:
        runner = Runner(Bench(Perch(options.perch.resolve()), folder), options.rounds,
                        options.scale, options.timing_only)
        results = Results(
            programs=runner.programs([name for name in PROGRAMS if name in options.benchmarks]),
            mariadb=runner.mariadb() if "mariadb" in options.benchmarks else None,
            memory=runner.memory() if "memory" in options.benchmarks else None)
    print(f"\n{results.as_text()}")
    if options.json:
        options.json.write_text(results.as_json() + "\n")
    require(not results.problems(), "\n".join(results.problems()))


if __name__ == "__main__":
    run_script(main)
