"""A timed wait starts over only when its thread is woken, and further windows do not wake it."""

import procfs
from harness import TestCase, program, wait_until
from recorder import attached
from target import running

WINDOWS = 50


class TimedWaits(TestCase):
    def test_windows_pass_a_waiting_thread_by(self) -> None:
        with (running(program("endless_waits")) as target,
              attached(target.pid, self.trace, ("--window", "2ms", "--every", "4ms")) as recorder):
            def wakings() -> dict[int, int]:
                counts = procfs.context_switches(target.pid)
                return {tid: count for tid, count in counts.items() if tid != target.pid}

            def all_sleep_on() -> bool:
                before = wakings()
                recorder.pass_windows(WINDOWS)
                return wakings() == before

            wait_until(all_sleep_on, f"{WINDOWS} windows in a row woke no waiting thread")
            self.assertTrue(all_sleep_on(), "a wait that had settled was restarted")
            self.assertGreater(len(wakings()), 10)
            recorder.interrupted()
            target.require_released()
