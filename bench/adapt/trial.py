"""One run of `perch adapt`, with a fault or without."""

import json
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.adapt.faults import Fault
from bench.adapt.services import Service
from scripts.processes import HANG_SECONDS, background, require

CALM_SECONDS = 8
FAULT_SECONDS = 5
RANKS = 3

Report = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    fault: Fault
    report: Report
    injected: float  # seconds into the run

    def match(self) -> tuple[int, Report] | None:
        """The first of the top findings that names a culprit of the fault in time."""
        for rank, finding in enumerate(self.report["findings"][:RANKS], 1):
            if (re.search(self.fault.culprits, finding["culprit"])
                    and 0 <= finding["named_us"] / 1e6 - self.injected <= FAULT_SECONDS):
                return rank, finding
        return None


@contextmanager
def watching(perch: Path, service: Service, trace: Path, report: Report) -> Iterator[None]:
    """Fills the report in after the block. perch is not told how long that will take."""
    trace.unlink(missing_ok=True)
    with background(perch, "adapt", "-q", "--json", "--children", "-o", trace, "-p", service.pid,
                    stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        yield
        process.send_signal(signal.SIGINT)
        output, complaints = process.communicate(timeout=HANG_SECONDS)
    require(process.returncode == 0, f"perch adapt failed:\n{complaints}")
    report.update(json.loads(output))


def inject(perch: Path, service: Service, fault: Fault, trace: Path) -> Trial:
    report: Report = {}
    with watching(perch, service, trace, report):
        time.sleep(CALM_SECONDS)
        injected = time.time()
        with fault.inject(service):
            time.sleep(FAULT_SECONDS)
    time.sleep(1)  # for the clients to catch up
    return Trial(fault, report, injected - report["started_unix_us"] / 1e6)


def steady(perch: Path, service: Service, seconds: float, trace: Path) -> Report:
    report: Report = {}
    with watching(perch, service, trace, report):
        time.sleep(seconds)
    return report
