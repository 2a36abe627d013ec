"""The kernel's view of every thread of the target, from tracepoints.

A hold is a ptrace stop, or a futex wait in perch's data file, until the thread runs again. A wait
that times out or is interrupted is one hold with whatever follows at once.
"""

import os
import re
import signal
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from errno import EAGAIN
from pathlib import Path

from scripts.perch import Perch
from scripts.processes import HANG_SECONDS, Failure, Word, background, output_of, require

DATA_FILE = "/memfd:perch-data"
TASK_TRACED = 8
FUTEX_WAIT = 0
AT_ONCE_NS = 100_000

EVENT = re.compile(r" *(-?\d+)/(-?\d+) +(\d+)\.(\d{9}): +(\S+?):? (.*)")
SWITCH = re.compile(r"prev_state=(\S+) ==> .* next_pid=(\d+)")
WAKING = re.compile(r" pid=(\d+)")
FUTEX = re.compile(r"uaddr: (0x\w+)")
MAPPING = re.compile(r"\[(0x\w+)\((0x\w+)\)")


@dataclass
class Hold:
    start_ns: int
    is_stop: bool  # else it is a futex wait; of a hold with several parts, this tells the last
    woken_ns: int = 0  # by perch; 0 if the thread went on by itself
    end_ns: int = 0

    @property
    def us(self) -> float:
        return (self.end_ns - self.start_ns) / 1000

    @property
    def us_until_woken(self) -> float:
        return ((self.woken_ns or self.end_ns) - self.start_ns) / 1000


class HoldFinder:
    """Follows the events of one process, as `perf script` prints them."""

    def __init__(self, pid: int) -> None:
        self.holds: list[Hold] = []
        self._pid = pid
        self._data_file = range(0)
        self._current: dict[int, Hold] = {}
        self._unanswered: dict[int, Hold] = {}

    def _begin(self, tid: int, time: int, is_stop: bool) -> None:
        hold = self._unanswered.pop(tid, None)
        if hold and time - hold.end_ns < AT_ONCE_NS:
            hold.is_stop, hold.woken_ns = is_stop, 0
        else:
            hold = Hold(time, is_stop)
            self.holds.append(hold)
        self._current[tid] = hold

    def _end(self, tid: int, time: int, is_stop: bool, is_answered: bool = True) -> None:
        hold = self._current.get(tid)
        if hold and hold.is_stop == is_stop:
            hold.end_ns = time
            del self._current[tid]
            if not is_answered:
                self._unanswered[tid] = hold

    def _follow(self, is_ours: bool, tid: int, time: int, event: str, details: str) -> None:
        if event == "sched:sched_switch" and (switch := SWITCH.search(details)):
            if is_ours and switch[1] == "t":
                self._begin(tid, time, is_stop=True)
            self._end(int(switch[2]), time, is_stop=True)
        elif event == "sched:sched_waking" and (waking := WAKING.search(details)):
            if hold := self._current.get(int(waking[1])):
                hold.woken_ns = time
        elif not is_ours:
            return
        elif event == "syscalls:sys_enter_futex" and (futex := FUTEX.search(details)):
            if int(futex[1], 16) in self._data_file:
                self._begin(tid, time, is_stop=False)
        elif event == "syscalls:sys_exit_futex":
            self._end(tid, time, is_stop=False,
                      is_answered=int(details, 16) in (0, -EAGAIN % 2**64))
        elif DATA_FILE in details and (mapping := MAPPING.search(details)):
            start, size = int(mapping[1], 16), int(mapping[2], 16)
            self._data_file = range(start, start + size)

    def read(self, lines: Iterable[str]) -> None:
        for match in filter(None, map(EVENT.match, lines)):
            pid, tid, seconds, nanoseconds, event, details = match.groups()
            require(event != "PERF_RECORD_LOST", "perf lost events; try again, or use --no-kernel")
            time = int(seconds + nanoseconds)
            self._follow(int(pid) == self._pid, int(tid), time, event, details)


def _record_command(events: Path, pid: int, perch: Perch) -> list[Word]:
    """By CPU, since by thread it takes more descriptors than thousands of threads leave."""
    names = {comm.read_text().strip() for comm in Path(f"/proc/{pid}/task").glob("*/comm")}
    switches = [f"prev_state == {TASK_TRACED}", *(f'next_comm == "{name}"' for name in names)]
    events.unlink(missing_ok=True)
    return ["perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache", "--no-bpf-event",
            "--synth=no", "--all-cpus", "--data", "--mmap-pages=32M", f"--output={events}",
            "--event=sched:sched_switch", f"--filter={' || '.join(switches)}",
            "--event=sched:sched_waking", f'--filter=COMM ~ "{perch.path.name[:15]}*"',
            "--event=syscalls:sys_enter_futex", f"--filter=op == {FUTEX_WAIT}",
            "--event=syscalls:sys_exit_futex"]


def _find_holds(events: Path, pid: int) -> list[Hold]:
    finder = HoldFinder(pid)
    with background("perf", "script", f"--input={events}", "--ns", "--show-mmap-events",
                    "--show-lost-events", "--fields=pid,tid,time,event,trace",
                    stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as script:
        assert script.stdout
        finder.read(script.stdout)
        require(script.wait() == 0, "perf script cannot read what perf recorded")
    return [hold for hold in finder.holds if hold.end_ns]


def kernel_problem(folder: Path, perch: Perch) -> str | None:
    """Why the kernel's view is not to be had, if it is not."""
    try:
        output_of(*_record_command(folder / "events", os.getpid(), perch), "true")
    except Failure:
        return "perf cannot record tracepoints, which takes root and tracefs"
    return None


@contextmanager
def watching_holds(pid: int, perch: Perch, folder: Path) -> Iterator[list[Hold]]:
    """After the block, the list has the holds that began and ended during it."""
    holds: list[Hold] = []
    events = folder / "events"
    with background(*_record_command(events, pid, perch), "--delay=-1", "--control=fd:0,1",
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE) as perf:
        assert perf.stdin and perf.stdout
        print("enable", file=perf.stdin, flush=True)
        require(perf.stdout.readline() == "ack\n", "perf record did not start")
        yield holds
        perf.send_signal(signal.SIGINT)
        perf.wait(HANG_SECONDS)
    holds += _find_holds(events, pid)
