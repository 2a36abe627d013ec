"""A thread that is in the stub when perch dies goes on by itself, with all its registers."""

import os
import platform
import signal
from pathlib import Path

from harness import FULL, TestCase, perch, perch_path, preloading, program, run
from target import running

# From the first injected call on, a call takes three steps.
STEPS = (18, 22, 26)
PROGRAMS = {"x86_64": ["registers"], "aarch64": ["registers", "far_code"]}


class Stubs(TestCase):
    def test_both_are_killed_while_the_cache_is_mapped(self) -> None:
        for name in PROGRAMS[platform.machine()]:
            with self.subTest(program=name), running(program(name)) as target:
                for step in STEPS:
                    self.trace.unlink(missing_ok=True)
                    result = run(*preloading(Path(os.environ["KILLER"])), f"KILL_AT_STEP={step}",
                                 "KILL_FRONT_TOO=1", perch_path(), "record", *FULL, "-o",
                                 self.trace, "-p", target.pid)
                    self.assertEqual(result.returncode, -signal.SIGKILL, result.stderr)
                    target.advance()
                    self.assertRegex(perch("clean", "-p", target.pid), "is clean again")
                    target.require_released()
