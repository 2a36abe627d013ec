"""How long Chromium takes to show the HTML report of MariaDB."""

import time
from dataclasses import dataclass

from bench import estimates
from bench.database import database
from bench.modes import duration, record_command
from bench.results import Results, Samples
from bench.rig import Rig
from bench.summary import Summary
from scripts.chromium import chromium

ROW = "page"
MOST_SECONDS = 2
ONCE_PAINTED = "requestAnimationFrame(() => setTimeout(arguments[0]))"


@dataclass(frozen=True)
class Opening:
    seconds: float


def measure(rig: Rig) -> Samples:
    page, seconds = rig.folder / "page.html", rig.seconds(60, 15)
    with database() as db, db.running():
        db.under(record_command(rig, "-d", duration(seconds), "-p", db.server.pid), seconds)
    rig.perch.run("report", rig.trace, "--html", "-o", page)
    for _ in range(rig.rounds(5, 3)):
        with chromium() as browser:
            start = time.monotonic()
            browser.get(page.as_uri())
            browser.execute_async_script(ONCE_PAINTED)
            yield Opening(time.monotonic() - start)


def summarise(results: Results, summary: Summary) -> None:
    if times := [each.seconds for each in results.of(ROW, Opening)]:
        summary.at_most("seconds until it is painted, in a new browser", MOST_SECONDS,
                        estimates.mean(times))
