"""The target can write to the pages that it shares with perch, and perch must not trust them."""

import time

from harness import FAST_WINDOWS, FULL, TestCase, complaint_of, info_and_warnings, program
from recorder import attached
from target import running

SEEDS = range(8)


class Scribbling(TestCase):
    def is_noticed(self, seed: int) -> bool:
        """The target may die of its own doing. perch must end in good order."""
        with running(program("scribbler"), seed) as target:
            with attached(target.pid, self.trace, FULL if seed % 2 else FAST_WINDOWS) as recorder:
                time.sleep(0.3)
                recorder.press_ctrl_c()
                status, messages = recorder.wait()
            target.process.kill()
            target.process.wait()

        self.assertIn(status, (0, 1), messages)
        facts, warnings = info_and_warnings(self.trace)
        self.assertNotIn("cut off", warnings, f"perch did not finish its trace:\n{messages}")
        return bool(complaint_of(messages) if status else facts["lost"] or warnings)

    def test_noise(self) -> None:
        self.assertIn(True, [self.is_noticed(seed) for seed in SEEDS], "nothing was reported")
