"""stress-ng's stressors, each checking its own results for a second.

They run without privileges. As root, stress-ng tunes the kernel and takes real-time priorities.
"""

import os
import re
import subprocess
from pathlib import Path

from scripts.processes import Word, require
from tests.suites.subject import PASSED, SKIPPED, Outcomes, Subject

CLASSES = ["cpu", "memory", "vm", "interrupt", "scheduler"]  # those of signals are in `interrupt`
NOBODY = 65534
CANNOT_RUN_HERE = (3, 4)  # the exit statuses for no resources and not implemented

LEFT_OUT = {
    "stress-ng calls it pathological, or it can hang the machine":
        "cpu-online mlockmany oom-pipe smi softlockup vforkmany watchdog",
    "it takes memory or processes until there are none":
        "bigheap brk dev-shm env forkheavy mmapfork mmaphuge resources secretmem stack tmpfs",
    "it changes or watches the whole system":
        "af-alg cyclic fanotify ioport netlink-proc netlink-task physpage swap uprobe",
    "it runs random bytes as code, so no two runs are alike": "opcode",
    "it has nothing to run by itself": "plugin",
}

# For those whose defaults are not modest, or leave no time to reach a check.
LIMITS = {
    "clone": "--clone-max=64",
    "exec": "--exec-max=8",
    "heapsort": "--heapsort-size=8192",
    "loadavg": "--loadavg-max=64",
    "malloc": "--malloc-max=1024",
    "memfd": "--memfd-bytes=16M",
    "memrate": "--memrate-bytes=16M",
    "mergesort": "--mergesort-size=8192",
    "mmap": "--mmap-bytes=16M",
    "mremap": "--mremap-bytes=16M",
    "msync": "--msync-bytes=16M",
    "pthread": "--pthread-max=64",
    "qsort": "--qsort-size=8192",
    "radixsort": "--radixsort-size=8192",
    "shellsort": "--shellsort-size=8192",
    "shm": "--shm-bytes=4M",
    "shm-sysv": "--shm-sysv-bytes=4M",
    "sleep": "--sleep-max=64",
    "stream": "--stream-l3-size=4M",
    "tree": "--tree-size=10000",
    "vm": "--vm-bytes=16M",
    "vm-rw": "--vm-rw-bytes=16M",
    "zombie": "--zombie-max=64",
}


class Stressor(Subject):
    timeout = 60

    def command(self, folder: Path) -> list[Word]:
        command: list[Word] = ["stress-ng", f"--{self.name}=1", *LIMITS.get(self.name, "").split(),
                               "--verify", "--timeout=1", "--seed=1", "--metrics-brief"]
        if os.geteuid() != 0:
            return command
        os.chown(folder, NOBODY, NOBODY)
        return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *command]

    def outcomes(self, folder: Path, status: int, output: str) -> Outcomes:
        has_metrics = re.search(rf"\] {self.name} +\d+ ", output)
        if status in CANNOT_RUN_HERE or (status == 0 and not has_metrics):
            outcome = SKIPPED
        elif status != 0:
            outcome = f"exited with {status}"
        else:
            outcome = "failed" if "stress-ng: fail:" in output else PASSED
        return {self.name: outcome}

    def missing_workers(self, traced_commands: list[str]) -> str | None:
        processes = sum(command.startswith("stress-ng") for command in traced_commands)
        return None if processes >= 2 else "the worker that stress-ng forks"


def _members(name: str) -> list[str]:
    answer = subprocess.run(["stress-ng", "--class", f"{name}?"], text=True, check=False,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    members = answer.partition("stressors:")[2].split()
    require(members, f"stress-ng lists no stressors of the class {name}:\n{answer}")
    return members


def stressors() -> list[Subject]:
    names = {member for name in CLASSES for member in _members(name)}
    return [Stressor(name) for name in sorted(names - set(" ".join(LEFT_OUT.values()).split()))]
