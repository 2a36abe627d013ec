"""SQLite's shell under a steady mix of statements, built with clang's AutoFDO."""

import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench.pgo import contest, sources
from bench.pgo.contest import INSTRUMENTED, ORIGINAL, PERCH, PERF, RECORDING_SECONDS
from bench.rig import progress
from scripts.perch import Perch
from scripts.processes import Word, background, output_of, require

CLANG = ("clang-19", "-O2", "-gline-tables-only", "-fdebug-info-for-profiling", "-fno-pie",
         "-no-pie", "-DSQLITE_OMIT_LOAD_EXTENSION")
SCHEMA = """
CREATE TABLE item(id INTEGER PRIMARY KEY, kind INT, name TEXT, price REAL);
CREATE TABLE sale(id INTEGER PRIMARY KEY, item INT, amount INT);
CREATE INDEX by_kind ON item(kind, name);
CREATE INDEX by_item ON sale(item);
INSERT INTO item SELECT value, value % 200, printf('item %x', value * 2654435761 % 65536),
    value % 97 * 1.5 FROM generate_series(1, 5000);
INSERT INTO sale SELECT value, 1 + value * 7919 % 5000, value % 13 FROM generate_series(1, 10000);
"""
TRANSACTION = """BEGIN;
INSERT INTO sale(item, amount) VALUES ({item}, {n} % 13), ({item} / 2, 3);
UPDATE item SET price = price + 0.25, name = upper(name) WHERE id = {item};
SELECT name, price FROM item WHERE kind = {kind} AND name LIKE '%a%' ORDER BY price DESC LIMIT 2;
SELECT count(*), sum(amount * price) FROM item JOIN sale ON sale.item = item.id WHERE kind = {kind};
SELECT amount, count(DISTINCT item) FROM sale WHERE item BETWEEN {item} AND {item} + 20
    GROUP BY amount HAVING amount > 10;
DELETE FROM sale WHERE id IN (SELECT id FROM sale ORDER BY id LIMIT 2);
COMMIT;
"""
TIMED_TRANSACTIONS = 4000
ENDLESS = 1000  # times as many


def _write_scripts(folder: Path) -> None:
    (folder / "schema.sql").write_text(SCHEMA)
    (folder / "work.sql").write_text("".join(
        TRANSACTION.format(n=n, item=2 + n * 613 % 4999, kind=n * 37 % 200)
        for n in range(TIMED_TRANSACTIONS)))


def _command(folder: Path, name: str, times: int = 1) -> list[Word]:
    return [folder / name, "-bail", ":memory:", f".read {folder}/schema.sql",
            *[f".read {folder}/work.sql"] * times]


def _compile_all(folder: Path, builds: dict[str, list[str]]) -> None:
    def compile_one(name: str) -> None:
        output_of(*CLANG, *builds[name], folder / "source/sqlite3.c", folder / "source/shell.c",
                  "-o", folder / name, timeout=None)

    progress(f"building SQLite: {', '.join(builds)}")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_one, builds))


def _ranges_from_samples(folder: Path) -> None:
    """llvm-profgen takes no samples without branches, so each is a range of one instruction."""
    listing = output_of("perf", "script", "-i", folder / "perf.data", "-F", "ip,dso")
    samples = Counter(line.split()[0] for line in listing.splitlines()
                      if line.endswith(f"/{ORIGINAL})"))
    ranges = "".join(f"{address}-{address}:{count}\n" for address, count in samples.items())
    (folder / f"{PERF}.txt").write_text(f"{len(samples)}\n{ranges}0\n")


def _profile_live(perch: Perch, folder: Path) -> None:
    trace = folder / "perch.trace"
    with open(os.devnull, "w") as sink, background(*_command(folder, ORIGINAL, ENDLESS),
                                                   stdout=sink) as shell:
        time.sleep(1)
        output_of(*perch.record_command(trace, "--budget=1%", "--cold", "-d",
                                        f"{RECORDING_SECONDS}s", "-p", shell.pid))
        output_of("perf", "record", "-q", "-e", "cpu-clock:u", "-F", 4000, "-o",
                  folder / "perf.data", "-p", shell.pid, "--", "sleep", RECORDING_SECONDS)
        require(shell.poll() is None, "the shell ended before the recordings")
    perch.run("export", trace, "--format=llvm", "--module", folder / ORIGINAL, "-o",
              folder / f"{PERCH}.txt")
    _ranges_from_samples(folder)
    for name in (PERCH, PERF):
        output_of("llvm-profgen-19", f"--binary={folder / ORIGINAL}", "--use-offset=0",
                  f"--unsymbolized-profile={folder}/{name}.txt", f"--output={folder}/{name}.prof")


def prepare(perch: Perch, folder: Path) -> None:
    if not (folder / "counting").exists():
        tree = sources.fetch("sqlite3", folder)
        output_of("env", "-C", tree, "./configure", "--disable-tcl", timeout=None)
        output_of("make", "-sC", tree, "sqlite3.c", "shell.c", timeout=None)
        _compile_all(folder, {ORIGINAL: [], "counting": ["-fprofile-generate"]})
    _write_scripts(folder)
    progress("profiling SQLite")
    output_of("env", f"LLVM_PROFILE_FILE={folder}/counts", *_command(folder, "counting", 5))
    output_of("llvm-profdata-19", "merge", folder / "counts", "-o", folder / "counts.prof")
    _profile_live(perch, folder)
    _compile_all(folder, {
        INSTRUMENTED: [f"-fprofile-use={folder}/counts.prof"],
        **{name: [f"-fprofile-sample-use={folder}/{name}.prof"] for name in (PERCH, PERF)}})


def measure(perch: Perch, folder: Path, count: int) -> dict[str, Any]:
    expected = output_of(*_command(folder, ORIGINAL))

    def speed_of(name: str) -> float:
        start = time.monotonic()
        require(output_of(*_command(folder, name)) == expected, f"the {name} build answers wrongly")
        return TIMED_TRANSACTIONS / (time.monotonic() - start)

    progress("timing SQLite")
    rounds = contest.run_rounds([ORIGINAL, INSTRUMENTED, PERCH, PERF], speed_of, count)
    return contest.summarise("SQLite and clang's AutoFDO", rounds, perch, folder / "perch.trace")
