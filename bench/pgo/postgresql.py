"""PostgreSQL under pgbench -S, rewritten by BOLT."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.pgo import contest, sources
from bench.pgo.contest import INSTRUMENTED, ORIGINAL, PERCH, PERF, RECORDING_SECONDS, UNPROFILED
from bench.rig import progress
from scripts.perch import Perch
from scripts.processes import (HANG_SECONDS, Word, background, output_of, require, scratch_folder,
                               wait_until)
from soak.servers.postgresql import USER, leave_root

BOLT = "/usr/lib/llvm-19/bin/llvm-bolt"  # under its other name it does not find its library
SKIP = "--skip-funcs=ExecInterpExpr.*"  # BOLT cannot move its computed gotos
LAYOUT = ("-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions",
          "-split-all-cold")
ONE_CORE = ("taskset", "--cpu-list", min(os.sched_getaffinity(0)))
INSTRUMENTED_SECONDS = 5


@dataclass(frozen=True)
class Server:
    programs: Path
    socket_folder: Path
    pid: int

    def pgbench(self, *options: Word) -> list[Word]:
        return [*ONE_CORE, self.programs / "pgbench", "-h", self.socket_folder, "-U", USER,
                *options, "postgres"]

    def load(self, seconds: int) -> list[Word]:
        return self.pgbench("--select-only", "--no-vacuum", f"--time={seconds}")

    def speed(self, seconds: int = 1) -> float:
        return float(re.findall(r"tps = ([\d.]+)", output_of(*self.load(seconds)))[0])


def build(folder: Path) -> Path:
    """Returns the folder of the programs."""
    programs = folder / "installed/bin"
    if not (programs / "pgbench").exists():
        tree = sources.fetch("postgresql-15", folder)
        progress("building PostgreSQL")
        output_of("env", "-C", tree, "./configure", f"--prefix={programs.parent}",
                  "--without-readline", "--without-zlib", "LDFLAGS_EX=-Wl,--emit-relocs",
                  "CFLAGS=-O2 -fno-reorder-blocks-and-partition", timeout=None)
        output_of("env", "-u", "MAKELEVEL", "make", "-sC", tree, f"-j{os.cpu_count()}", "install",
                  timeout=None)
    return programs


def executable(programs: Path, name: str) -> Path:
    return programs / ("postgres" if name == ORIGINAL else f"postgres-{name}")


@contextmanager
def serving(programs: Path, name: str) -> Iterator[Server]:
    with scratch_folder() as folder, (folder / "log").open("w") as log:
        as_user = leave_root(folder)
        output_of(*as_user, programs / "initdb", "--no-sync", "--no-locale", "--auth=trust",
                  f"--username={USER}", folder / "data")
        with background(*as_user, *ONE_CORE, executable(programs, name), "-D", folder / "data",
                        "-k", folder, "--listen_addresses=", "--fsync=off", "--autovacuum=off",
                        stderr=log, cwd=folder) as process:
            wait_until(lambda: "ready to accept" in (folder / "log").read_text(), "postgres starts")
            server = Server(programs, folder, process.pid)
            output_of(*server.pgbench("--initialize", "--quiet", "--scale=2"))
            yield server
            process.send_signal(signal.SIGINT)
            require(process.wait(HANG_SECONDS) == 0, f"the {name} server did not end well")


def rewrite(programs: Path, name: str, *options: Word) -> None:
    output_of(BOLT, executable(programs, ORIGINAL), "-o", executable(programs, name), SKIP,
              *options, timeout=None)


def profile_by_instrumentation(programs: Path, fdata: Path) -> None:
    """Each process leaves a file as it ends. Those of the set-up are left out."""
    with scratch_folder() as counts:
        counts.chmod(0o777)
        rewrite(programs, "counting", "-instrument", f"-instrumentation-file={counts}/of",
                "-instrumentation-file-append-pid")
        with serving(programs, "counting") as server:
            server.speed()
            earlier = set(counts.iterdir())
            server.speed(INSTRUMENTED_SECONDS)
        last = max(int(path.name.split(".")[1]) for path in earlier)
        output_of("merge-fdata-19", "-o", fdata,
                  *(path for path in counts.iterdir() if int(path.name.split(".")[1]) > last))


def profile_live(perch: Perch, programs: Path, folder: Path) -> None:
    original, trace = executable(programs, ORIGINAL), folder / "perch.trace"
    with serving(programs, ORIGINAL) as server:
        with background(*server.load(2 * RECORDING_SECONDS), stdout=subprocess.DEVNULL):
            output_of(*perch.record_command(trace, "--children", "--budget=1%", "--cold", "-d",
                                            f"{RECORDING_SECONDS}s", "-p", server.pid))
        output_of("perf", "record", "-q", "-e", "cpu-clock:u", "-F", 4000, "-o",
                  folder / "perf.data", "-p", server.pid, "--", *server.load(RECORDING_SECONDS))
    perch.run("export", trace, "--format=bolt", "--module", original, "-o", folder / "perch.pa")
    output_of(BOLT, "-aggregate-only", "-pa", "-p", folder / "perch.pa", "-o",
              folder / f"{PERCH}.fdata", original)
    output_of(BOLT, "-aggregate-only", "-nl", "-p", folder / "perf.data", "-o",
              folder / f"{PERF}.fdata", original)


def prepare(perch: Perch, folder: Path) -> None:
    programs = build(folder)
    progress("profiling PostgreSQL")
    profile_by_instrumentation(programs, folder / f"{INSTRUMENTED}.fdata")
    profile_live(perch, programs, folder)
    for name in (INSTRUMENTED, PERCH, PERF):
        rewrite(programs, name, "-data", folder / f"{name}.fdata", *LAYOUT)
    rewrite(programs, UNPROFILED, *LAYOUT)


def measure(perch: Perch, folder: Path, count: int) -> dict[str, Any]:
    progress("timing PostgreSQL")
    with ExitStack() as stack:
        servers = {name: stack.enter_context(serving(build(folder), name))
                   for name in (ORIGINAL, *contest.TITLES)}
        rounds = contest.run_rounds(list(servers), lambda name: servers[name].speed(), count)
    return contest.summarise("PostgreSQL and BOLT", rounds, perch, folder / "perch.trace")
