"""One run of `perch adapt`, with a fault or without."""

import json
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.adapt.faults import Fault
from bench.adapt.services import Service
from scripts.processes import HANG_SECONDS, Word, background, require

CALM_SECONDS = 8
FAULT_SECONDS = 5
RANKS = 3

Report = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    suspects: list[str]  # the first few, if they came in time
    is_found: bool
    events: int
    cost: float
    remark: str = ""


@dataclass
class Watch:
    output: str = field(default="", repr=False)  # once it is over


@contextmanager
def watching(*command: Word) -> Iterator[Watch]:
    """Runs a tracer for the block. It is not told how long that will take."""
    watch = Watch()
    with background(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        yield watch
        process.send_signal(signal.SIGINT)
        watch.output, complaints = process.communicate(timeout=HANG_SECONDS)
    require(process.returncode in (0, -signal.SIGINT), f"{command[0]} failed:\n{complaints}")


def adapting(perch: Path, pid: int, trace: Path) -> list[Word]:
    trace.unlink(missing_ok=True)
    return [perch, "adapt", "-q", "--json", "--children", "-o", trace, "-p", pid]


def upset(service: Service, fault: Fault, remedies: ExitStack) -> float:
    """Returns when the fault began. No tracer is to see it mended."""
    time.sleep(CALM_SECONDS)
    injected = time.time()
    remedies.enter_context(fault.inject(service))
    time.sleep(FAULT_SECONDS)
    return injected


def seconds_until(report: Report, microseconds: int, since: float) -> float:
    return float((report["started_unix_us"] + microseconds) / 1e6 - since)


def events_of(report: Report) -> int:
    """A tick's counters are one, and so are its samples of one stack. Hits count, kept or not."""
    ticks = report["watched_us"] // 250_000
    return int(ticks + report["samples"] + sum(look["events"] for look in report["traced"]))


def adaptive(perch: Path, service: Service, fault: Fault, trace: Path) -> Outcome:
    with ExitStack() as remedies, watching(*adapting(perch, service.pid, trace)) as watch:
        injected = upset(service, fault, remedies)
    report = json.loads(watch.output)
    delays = {finding["culprit"]: seconds_until(report, finding["named_us"], injected)
              for finding in reversed(report["findings"][:RANKS])}
    suspects = [name for name in reversed(delays) if 0 <= delays[name] <= FAULT_SECONDS]
    right = [name for name in suspects if re.search(fault.culprits, name)]
    return Outcome(suspects, bool(right), events_of(report), report["cost"],
                   f"{right[0]} after {delays[right[0]]:.1f} s" if right else "")


def steady(perch: Path, service: Service, seconds: float, trace: Path) -> Report:
    with watching(*adapting(perch, service.pid, trace)) as watch:
        time.sleep(seconds)
    report: Report = json.loads(watch.output)
    return report
