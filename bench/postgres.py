"""Debian's PostgreSQL under one long-running pgbench -S, both on one CPU."""

import os
import re
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from scripts.processes import Word, background, output_of, scratch_folder
from scripts.sysbench import MAX_SECONDS
from soak.servers.base import launched
from soak.servers.postgresql import USER, leave_root, program

ONE_CPU = ("taskset", "--cpu-list", min(os.sched_getaffinity(0)))


@dataclass(frozen=True)
class Postgres:
    pid: int
    log: Path

    def rate(self, seconds: int) -> float:
        """Transactions a second, in so many of the next."""
        start = time.time()
        time.sleep(seconds + 1)
        rates = [float(rate) for end, rate
                 in re.findall(r"progress: ([\d.]+) s, ([\d.]+) tps", self.log.read_text())
                 if float(end) - 1 >= start]
        return sum(rates) / len(rates)


@contextmanager
def postgres() -> Iterator[Postgres]:
    with scratch_folder() as folder, (folder / "progress").open("w") as log:
        as_user = leave_root(folder)
        output_of(*as_user, program("initdb"), "--no-sync", "--no-locale", "--auth=trust",
                  f"--username={USER}", folder / "data")
        command = [*as_user, *ONE_CPU, program("postgres"), "-D", folder / "data", "-k", folder,
                   "--listen_addresses=", "--fsync=off", "--autovacuum=off"]
        pgbench: list[Word] = [*ONE_CPU, program("pgbench"), "-h", folder, "-U", USER]
        with launched(command, folder, "ready to accept", "PANIC|terminated by",
                      signal.SIGINT) as server:
            output_of(*pgbench, "--initialize", "--quiet", "--scale=2", "postgres")
            with background(*pgbench, "--select-only", "--no-vacuum", f"--time={MAX_SECONDS}",
                            "--progress=1", "--progress-timestamp", "postgres", stdout=log,
                            stderr=log):
                time.sleep(1)
                yield Postgres(server.pid, folder / "progress")
