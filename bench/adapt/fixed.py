"""Tracing that does not adapt. It finds nothing by itself, so it is told when the fault began, and
its suspects are the functions that have grown most since."""

import json
import re
import time
from collections import Counter
from pathlib import Path

from bench.adapt.faults import DISK, SCHEDULER, Fault
from bench.adapt.services import Service
from bench.adapt.trial import CALM_SECONDS, FAULT_SECONDS, RANKS, Outcome, upset, watching
from bench.meters import Stopwatch
from scripts.processes import Word, output_of

KERNEL_FUNCTIONS = {DISK: "sync|^ext4_|^jbd2_|^blk_|^xfs_|^btrfs_|^virtqueue_|^vp_notify",
                    SCHEDULER: "schedule|finish_task_switch"}


def judge(fault: Fault, before: Counter[str], after: Counter[str], events: int,
          cost: float) -> Outcome:
    growth = {name: count / FAULT_SECONDS - before[name] / CALM_SECONDS
              for name, count in after.items()}
    suspects = sorted(growth, key=growth.__getitem__, reverse=True)[:RANKS]
    culprits = KERNEL_FUNCTIONS.get(fault.culprits, fault.culprits)
    return Outcome(suspects, any(re.search(culprits, name) for name in suspects), events, cost)


def family(pid: int) -> list[int]:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *map(int, children)]


def minimal(_: Path, service: Service, fault: Fault, trace: Path) -> Outcome:
    """perf's samples of the PC, at the interval of perch adapt. The cost leaves out the kernel's."""
    interval = 0.01
    trace.unlink(missing_ok=True)
    with Stopwatch() as stopwatch, watching(
            "perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache", "--event=cpu-clock",
            f"--count={interval * 1e9:.0f}", "--clockid=CLOCK_REALTIME", "-o", trace,
            "--pid", ",".join(map(str, family(service.pid)))):
        injected = upset(service, fault)
        stopwatch.forget_children()
    before, after = Counter[str](), Counter[str]()
    for line in output_of("perf", "script", "-i", trace, "--fields=time,ip,sym").splitlines():
        when, _address, name = line.split(maxsplit=2)
        (before if float(when.rstrip(":")) < injected else after)[name] += 1
    samples = before.total() + after.total()
    return judge(fault, before, after, samples, stopwatch.cpu_seconds / (samples * interval))


def branches(perch: Path, service: Service, fault: Fault, trace: Path, *how: Word) -> Outcome:
    trace.unlink(missing_ok=True)
    started = time.time()
    with watching(perch, "record", "-q", "--children", *how, "-o", trace, "-p", service.pid):
        boundary = f"{(upset(service, fault) - started) * 1000:.0f}ms"

    def profile(*when: Word) -> Counter[str]:
        report = json.loads(output_of(perch, "report", trace, "--json", *when))
        return Counter({each["name"]: each["branches"] for each in report["functions"]})

    info = json.loads(output_of(perch, "info", trace, "--json"))
    outcome = judge(fault, profile("--to", boundary), profile("--from", boundary),
                    info["branches"], info["cost"])
    trace.unlink()
    return outcome


def budgeted(perch: Path, service: Service, fault: Fault, trace: Path) -> Outcome:
    """Every branch of every function, in the windows that perch adapt's budget buys."""
    return branches(perch, service, fault, trace, "--budget=1%")


def full(perch: Path, service: Service, fault: Fault, trace: Path) -> Outcome:
    return branches(perch, service, fault, trace, "--full")
