"""Tracing that does not adapt. It finds nothing by itself, so it is told when the fault began, and
its suspects are the functions whose shares have grown most since. Like those of perch adapt, they
have names and are not in libc."""

import json
import re
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from bench.adapt.faults import DISK, SCHEDULER, Fault
from bench.adapt.services import Service
from bench.adapt.trial import RANKS, Outcome, upset, watching
from bench.meters import Stopwatch
from scripts.processes import Failure, Word, output_of

KERNEL_FUNCTIONS = {DISK: "sync|^ext4_|^jbd2_|^blk_|^xfs_|^btrfs_|^virtqueue_|^vp_notify",
                    SCHEDULER: "schedule|finish_task_switch"}


def judge(fault: Fault, before: Counter[str], after: Counter[str], events: int,
          cost: float) -> Outcome:
    all_before, all_after = before.total() or 1, after.total() or 1
    growth = {name: count / all_after - before[name] / all_before
              for name, count in after.items() if name}
    suspects = sorted(growth, key=growth.__getitem__, reverse=True)[:RANKS]
    culprits = KERNEL_FUNCTIONS.get(fault.culprits, fault.culprits)
    return Outcome(suspects, any(re.search(culprits, name) for name in suspects), events, cost)


def is_familiar(name: str, module: str) -> bool:
    return not re.search(r"\+0x|^\[unknown|@plt", name) and "/libc.so" not in module


def credit(report: dict[str, Any]) -> Counter[str]:
    """An unfamiliar function's branches go to its most frequent caller."""
    callers = {call["callee"]: (call["caller"], call["module"] or "")
               for call in sorted(report["calls"], key=lambda call: int(call["count"]))}
    counts = Counter[str]()
    for function in report["functions"]:
        name, module, seen = function["name"], function["module"] or "", set[str]()
        while name and not is_familiar(name, module):
            seen.add(name)
            name, module = callers.get(name, ("", ""))
            name = "" if name in seen else name
        counts[name] += function["branches"]
    return counts


def family(pid: int) -> list[int]:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *map(int, children)]


def minimal(_: Path, service: Service, fault: Fault, trace: Path) -> Outcome:
    """perf's samples of the PC, at perch adapt's interval. The cost leaves out the kernel's."""
    interval = 0.01
    trace.unlink(missing_ok=True)
    with ExitStack() as remedies, Stopwatch() as stopwatch, watching(
            "perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache", "--event=cpu-clock",
            f"--count={interval * 1e9:.0f}", "--clockid=CLOCK_REALTIME", "-o", trace,
            "--pid", ",".join(map(str, family(service.pid)))):
        injected = upset(service, fault, remedies)
        stopwatch.forget_children()
    before, after = Counter[str](), Counter[str]()
    script = output_of("perf", "script", "-i", trace, "--fields=time,ip,sym,dso")
    for when, name, module in re.findall(r"(?m)^ *([\d.]+): +\w+ (.*) \((.*)\)$", script):
        (before if float(when) < injected else after)[name * is_familiar(name, module)] += 1
    samples = before.total() + after.total()
    return judge(fault, before, after, samples, stopwatch.cpu_seconds / (samples * interval))


def branches(perch: Path, service: Service, fault: Fault, trace: Path, *how: Word) -> Outcome:
    trace.unlink(missing_ok=True)
    started = time.time()
    with ExitStack() as remedies, watching(perch, "record", "-q", "--children", *how, "-o", trace,
                                           "-p", service.pid):
        boundary = f"{(upset(service, fault, remedies) - started) * 1000:.0f}ms"

    def profile(*when: Word) -> Counter[str]:
        with suppress(Failure):  # no window has come then
            return credit(json.loads(output_of(perch, "report", trace, "--json", *when)))
        return Counter()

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
