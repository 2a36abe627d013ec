"""A signal that comes just as perch dies still ends the call that waits for it."""

import itertools
import os
import select
import subprocess
from pathlib import Path

import procfs
from harness import (FULL, HANG_SECONDS, Process, TestCase, background, perch, preloading, program,
                     wait_until)
from recorder import started


class Wakeups(TestCase):
    def assert_waits_anew(self, target: Process, when: str) -> None:
        assert target.stdout
        ready, _, _ = select.select([target.stdout], [], [], HANG_SECONDS)
        self.assertTrue(ready, f"the call did not return {when}")
        self.assertEqual(os.read(target.stdout.fileno(), 2), b"\n", when)
        wait_until(lambda: ") S " in procfs.read(Path(f"/proc/{target.pid}/stat")), "it slept")

    def is_killed_at(self, step: int, pid: int) -> bool:
        killer = (*preloading(Path(os.environ["KILLER"])), f"KILL_AT_STEP={step}",
                  "KILL_FRONT_TOO=1", f"KILL_WAKES={pid}")
        with started(self.trace, *FULL, "-d", "1ms", "-p", pid, prefix=killer) as recorder:
            return recorder.wait()[0] != 0

    def test_at_each_step(self) -> None:
        for call in ("sigsuspend", "ppoll", "epoll_pwait"):
            with (self.subTest(call),
                  background(program("masked_wait"), call, stdout=subprocess.PIPE) as target):
                self.assert_waits_anew(target, "at first")
                for step in itertools.count(1):
                    if not self.is_killed_at(step, target.pid):
                        break
                    self.assert_waits_anew(target, f"at step {step}")
                    perch("clean", "-p", target.pid)
                self.assertGreater(step, 10)
