"""Many windows and attachments on a busy MariaDB leave no mark on it or on its answers."""

import argparse
import hashlib
import json
import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from scripts.auditor import Auditor, running_audit
from scripts.mariadb import SERVER, Server, private_server
from scripts.perch import Info, Perch
from scripts.processes import (HANG_SECONDS, Failure, background, output_of, require, run_script,
                               wait_until)
from scripts.sysbench import Load, running_load

WINDOWS = ("--window", "5ms", "--every", "15ms")
WINDOW_PERIOD = 0.015
ATTACHMENT_MODES = (("--full",), WINDOWS, ("--full", "--burst", "100", "--skip", "900"))
ATTEMPTS = 10
HOT_FUNCTIONS = ("dispatch_command", "do_command", "mysql_execute_command", "open_tables",
                 "lock_tables", "close_thread_tables")


@dataclass(frozen=True)
class Mapping:
    start: int
    end: int
    permissions: str
    name: str
    line: str

    @property
    def is_plain_memory(self) -> bool:
        """Heaps and stacks, which the server grows and shrinks by itself."""
        return self.permissions in ("rw-p", "---p") and self.name in ("", "[heap]", "[stack]")


def mappings_of(pid: int) -> list[Mapping]:
    found = []
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        addresses, permissions, _, _, _, *name = line.split()
        start, end = (int(address, 16) for address in addresses.split("-"))
        found.append(Mapping(start, end, permissions, " ".join(name), " ".join(line.split())))
    return found


def anonymous_bytes(pid: int) -> int:
    return sum(mapping.end - mapping.start for mapping in mappings_of(pid) if not mapping.name)


def memory_facts(pid: int) -> set[str]:
    facts = set()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for mapping in mappings_of(pid):
            if not mapping.is_plain_memory:
                facts.add(f"mapping {mapping.line}")
            if mapping.permissions.startswith("r-x"):
                code = os.pread(memory.fileno(), mapping.end - mapping.start, mapping.start)
                facts.add(f"code of {mapping.name} hashes to {hashlib.sha1(code).hexdigest()}")
    return facts


def descriptor_facts(pid: int) -> set[str]:
    facts = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            facts.add(f"descriptor {link.name} is {os.readlink(link)}")
    return facts


def thread_statuses(pid: int) -> dict[str, dict[str, str]]:
    statuses = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            status = dict(re.findall(r"^(\w+):\s*(.*)$", (task / "status").read_text(), re.M))
            if status["Threads"] != "0":  # else it has exited, and shows no signal state
                statuses[task.name] = status
    return statuses


@dataclass(frozen=True)
class State:
    """What must be the same after perch as before."""

    facts: set[str]
    blocked_signals: dict[str, str]  # by thread

    @staticmethod
    def of(pid: int) -> "State":
        statuses = thread_statuses(pid)
        shared = {f"{field} {status[field]}" for status in statuses.values()
                  for field in ("SigIgn", "SigCgt", "SigPnd", "ShdPnd", "TracerPid")}
        return State(memory_facts(pid) | descriptor_facts(pid) | shared,
                     {tid: status["SigBlk"] for tid, status in statuses.items()})

    def changes_since(self, earlier: "State") -> list[str]:
        """The server's pool of threads comes and goes, so only the survivors are compared."""
        survivors = self.blocked_signals.keys() & earlier.blocked_signals.keys()
        return [*(f"gone: {fact}" for fact in sorted(earlier.facts - self.facts)),
                *(f"new: {fact}" for fact in sorted(self.facts - earlier.facts)),
                *(f"thread {tid} blocks {self.blocked_signals[tid]}, "
                  f"not {earlier.blocked_signals[tid]}" for tid in survivors
                  if self.blocked_signals[tid] != earlier.blocked_signals[tid])]


class Trial:
    def __init__(self, perch: Perch, server: Server, load: Load, auditor: Auditor) -> None:
        self.perch = perch
        self.server = server
        self.load = load
        self.auditor = auditor
        self.trace = server.folder / "test.trace"
        with auditor.paused(), load.paused():
            self.original = self.steady_state()

    def steady_state(self) -> State:
        for _ in range(ATTEMPTS):
            state = State.of(self.server.pid)
            time.sleep(0.5)
            if not State.of(self.server.pid).changes_since(state):
                return state
        raise Failure("the idle server keeps changing")

    def check_unharmed(self) -> None:
        """A change of the server's own passes, whereas one of perch's would stay."""
        self.load.wait_for_commits(100)
        self.auditor.check()
        with self.auditor.paused(), self.load.paused():
            for _ in range(ATTEMPTS):
                changes = State.of(self.server.pid).changes_since(self.original)
                if not changes:
                    return
                time.sleep(0.5)
        raise Failure("the server has changed:\n" + "\n".join(changes))

    def record(self, seconds: float, *options: str) -> Info:
        command = self.perch.record_command(self.trace, *options, "-p", self.server.pid,
                                            "-d", f"{round(seconds * 1000)}ms")
        output_of(*command, timeout=seconds + HANG_SECONDS)
        self.load.check()
        info = self.perch.info(self.trace)
        require(info.bad_segments == 0, f"the trace does not replay: {info}")
        require(info.lost == 0 or "--full" not in options, f"a full trace lost data: {info}")
        return info

    def run_windows(self, count: int) -> None:
        """One attachment holds them all. A busy machine may need a longer one for that."""
        seconds = 0.5 + 1.1 * count * WINDOW_PERIOD
        for _ in range(3):
            info = self.record(seconds, *WINDOWS)
            if info.windows >= count:
                break
            seconds *= min(4, 1.3 * count / max(info.windows, 1))
        print(f"windows: {info}", flush=True)
        require(info.windows >= count, f"only {info.windows} windows in one attachment")
        require(info.threads > 1 and info.branches > 1000 * count, "too little was recorded")

    def run_attachments(self, count: int) -> None:
        infos: list[Info] = []
        growths = 0
        for number in range(count):
            size = anonymous_bytes(self.server.pid)
            infos.append(self.record_something(*ATTACHMENT_MODES[number % len(ATTACHMENT_MODES)]))
            growths += anonymous_bytes(self.server.pid) > size
        print(f"attachments: {count}, branches: {sum(info.branches for info in infos)}, "
              f"lost: {sum(info.lost for info in infos)}, "
              f"bad_segments: {sum(info.bad_segments for info in infos)}, "
              f"grew the server: {growths}", flush=True)
        # The server takes more memory now and then. A leak would take some every time.
        require(growths <= 3 + count // 4, "attachments leave anonymous memory in the server")

    def record_something(self, *options: str) -> Info:
        """The server may be idle throughout a short recording, say during a checkpoint."""
        for seconds in (0.15, 1, 5):
            info = self.record(seconds, *options)
            if info.branches > 0:
                return info
        raise Failure(f"nothing was recorded with {' '.join(options)}")

    def flicker(self, tool: Path, function: str, count: int) -> str:
        result = subprocess.run(
            [self.perch.path, "run", "-t", f"{tool},name={function},flicker={count}", "-p",
             str(self.server.pid)], capture_output=True, text=True, timeout=10 * HANG_SECONDS)
        require(not result.returncode, result.stderr)
        return result.stdout + result.stderr

    def flicker_probes(self, tool: Path, count: int) -> None:
        """Whether a jump fits in a function depends on the build, and on where the heap is."""
        function = next((name for name in HOT_FUNCTIONS
                         if "natively" in self.flicker(tool, name, 10)), HOT_FUNCTIONS[0])
        shown = self.flicker(tool, function, count)
        hits = re.search(r"handled: (\d+)", shown)
        changes = re.search(r"natively, with patches.*\n.*changed (\d+) times", shown)
        require(hits and int(hits[1]) > count / 2, shown)
        require(changes and int(changes[1]) >= 1.98 * count, shown)
        print(f"probes: in and out of {function} {count} times\n{shown}", flush=True)

    def catch_slow_query(self, among: int) -> None:
        """A busy machine can make any query slow, so the others must only be few."""
        command = self.perch.record_command(self.trace, "--in", "dispatch_command",
                                            "--slower-than", "400ms", "-p", self.server.pid,
                                            quiet=False)
        with (self.auditor.paused(), self.load.paused(), self.server.session() as session,
              background(*command, stderr=subprocess.PIPE) as recorder):
            wait_until(lambda: any("memfd:perch" in mapping.name
                                   for mapping in mappings_of(self.server.pid)), "perch attaches")
            time.sleep(1)
            for number in range(among // 2):  # each is followed by another, which marks its end
                session.query("SELECT SLEEP(0.5)" if number == among // 4
                              else f"SELECT c FROM sbtest1 WHERE id = {number + 1}")
            recorder.send_signal(signal.SIGINT)
            summary = recorder.communicate(timeout=HANG_SECONDS)[1]
        kept = re.search(r"calls kept: (\d+) of (\d+)", summary)
        require(kept and 1 <= int(kept[1]) <= 3 and int(kept[2]) >= 0.9 * among, summary)
        shown = json.loads(self.perch.run("report", self.trace, "--latency", "--json"))
        times = {each["name"].partition("(")[0]: each["max_ns"] for each in shown["latencies"]}
        require(times.get("Item_func_sleep::val_int", 0) > 0.49e9, f"no sleep in {times}")
        print(f"flight recorder: {kept and kept[0]}", flush=True)

    def check_bolt_export(self) -> None:
        profile, aggregated = self.server.folder / "profile", self.server.folder / "profile.fdata"
        self.perch.run("export", self.trace, "--format", "bolt", "--module", SERVER, "-o", profile)
        with self.auditor.paused(), self.load.paused():
            verdict = output_of("llvm-bolt-19", "-aggregate-only", "--allow-stripped", "-pa",
                                "-p", profile, "-o", aggregated, SERVER, timeout=600)
        mismatches = re.search(r"traces mismatching disassembled function contents: (\d+)", verdict)
        require(mismatches and mismatches[1] == "0", f"BOLT found mismatches:\n{verdict}")
        edges = len(aggregated.read_text().splitlines())
        require(edges > 1000, f"BOLT found only {edges} edges:\n{verdict}")
        print(f"BOLT accepts the export, and finds {edges} edges", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--perch", type=Path, required=True, help="the executable")
    parser.add_argument("--windows", type=int, default=1000)
    parser.add_argument("--attachments", type=int, default=100)
    parser.add_argument("--tool", type=Path, help="tally_tool.so, to test probes too")
    parser.add_argument("--flickers", type=int, default=10_000, help="of those, in and out")
    options = parser.parse_args()

    with (private_server() as server, running_load(server, "oltp_read_write") as load,
          running_audit(server) as auditor):
        trial = Trial(Perch(options.perch.resolve()), server, load, auditor)
        trial.run_windows(options.windows)
        trial.check_unharmed()
        trial.check_bolt_export()
        trial.run_attachments(options.attachments)
        if options.tool:
            trial.flicker_probes(options.tool.resolve(), options.flickers)
            trial.catch_slow_query(among=10_000)
        trial.check_unharmed()
    print(f"{auditor.answers} answers were right")


if __name__ == "__main__":
    run_script(main)
