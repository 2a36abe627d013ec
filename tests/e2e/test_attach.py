"""perch record -p PID"""

import os
import re
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

import paths
import procfs
import spinner
from harness import (AS_NOBODY, FAST_WINDOWS, FULL, HANG_SECONDS, TestCase, background, output_of,
                     perch, perch_path, program, require_root, run, sound_info, wait_until)
from recorder import Recorder, attached
from spinner import spinning

REDRAW = re.compile(r"\r(?!\n)")


def read_terminal(terminal: int) -> str:
    """Reads until the last writer has gone, which a terminal reports as an error."""
    shown = b""
    with suppress(OSError), open(terminal, "rb", buffering=0) as screen:
        while data := screen.read(4096):
            shown += data
    return shown.decode()


class Attach(TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.target = self.enterContext(spinning())
        self.pid = self.target.pid

    def test_duration(self) -> None:
        start = time.monotonic()
        self.assertEqual(perch("record", *FULL, "-d", "1s", "-o", self.trace, "-p", self.pid), "")
        self.assertGreaterEqual(time.monotonic() - start, 1)
        facts = sound_info(self.trace)
        self.assertEqual((facts["windows"], facts["threads"], facts["lost"]), (1, 2, 0))
        self.assertGreater(facts["branches"], 0)
        self.assertGreater(facts["max_pause_us"], 0)

    def test_windows(self) -> None:
        perch("record", "--window", "1ms", "--every", "50ms", "-d", "1s", "-o", self.trace,
              "-p", self.pid)
        self.assertIn(sound_info(self.trace)["windows"], range(2, 60))
        threads = paths.dump(self.trace)
        self.assertLessEqual(set(threads), set(procfs.statuses(self.pid)))
        edges = [edge for stretches in threads.values() for stretch in stretches
                 for edge in (stretch.start, stretch.end)]
        self.assertEqual({edge and edge.reason for edge in edges} - {"burst"}, {"window"})

    def test_default_windows(self) -> None:
        perch("record", "-d", "2s", "-o", self.trace, "-p", self.pid)
        self.assertGreater(sound_info(self.trace)["branches"], 0)

    def test_bursts_inside_windows(self) -> None:
        perch("record", *FAST_WINDOWS, "--burst", 10, "--skip", 1000, "-d", "1s",
              "-o", self.trace, "-p", self.pid)
        stretches = [stretch for thread in paths.dump(self.trace).values() for stretch in thread]
        self.assertGreater(len(stretches), sound_info(self.trace)["windows"])
        calls = [sum(b.kind in ("call", "icall") for b in s.branches) for s in stretches]
        self.assertIn(max(calls), range(1, 11))

    def test_ctrl_c(self) -> None:
        for options in (FULL, FAST_WINDOWS, ("--window", "1ms", "--every", "1000s")):
            with self.subTest(options=options):
                with attached(self.pid, self.trace, options) as recorder:
                    time.sleep(0.1)
                    recorder.interrupted()
                procfs.require_no_trace_of_perch(self.pid)

    def test_ignored_hangup(self) -> None:
        start = time.monotonic()
        with background("nohup", perch_path(), "record", "-q", "-d", "1s", "-o", self.trace,
                        "-p", self.pid, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                        stderr=subprocess.PIPE) as front:
            wait_until(lambda: front.poll() is not None or procfs.has_perch_mapped(self.pid),
                       "perch attached")
            front.send_signal(signal.SIGHUP)
            Recorder(front, self.trace).finished()
        self.assertGreaterEqual(time.monotonic() - start, 1)

    def test_target_exits_first(self) -> None:
        with attached(self.pid, self.trace, FULL) as recorder:
            spinner.end(self.target)
            recorder.finished()

    def test_target_is_killed_between_windows(self) -> None:
        with attached(self.pid, self.trace, ("--window", "1ms", "--every", "1000s")) as recorder:
            time.sleep(0.2)
            self.target.kill()
            recorder.finished()
        self.target.wait()

    def test_attachments_leave_nothing_behind(self) -> None:
        time.sleep(0.1)  # a new thread starts with all signals blocked
        before = procfs.snapshot(self.pid)
        branches = 0
        for options in (FULL, FAST_WINDOWS) * 10:
            perch("record", *options, "-d", "40ms", "-o", self.trace, "-p", self.pid)
            self.assertEqual(procfs.snapshot(self.pid), before)
            branches += sound_info(self.trace)["branches"]
        self.assertGreater(branches, 0)

    def test_status_line_only_on_a_terminal(self) -> None:
        command = (perch_path(), "record", "-d", "2s", "-o", self.trace, "-p", str(self.pid))
        terminal, device = os.openpty()
        with background(*command, stdin=subprocess.DEVNULL, stderr=device) as process:
            os.close(device)
            shown = read_terminal(terminal)
            self.assertEqual(process.wait(), 0)
        self.assertGreater(len(set(REDRAW.split(shown))), 2, shown)
        self.assertIn("perch report", shown)

        logged = subprocess.run(command, stderr=subprocess.PIPE, check=True).stderr
        self.assertNotRegex(logged, b"[\r\x1b]")


class BlockedTarget(TestCase):
    def test_duration_ends_though_no_thread_can_be_stopped(self) -> None:
        size = 1 << 22
        script = f"import os; assert os.write(1, bytes({size})) == {size}"
        with background(sys.executable, "-c", script, stdout=subprocess.PIPE) as writer:
            wait_until(lambda: select.select([writer.stdout], [], [], 0)[0], "the write began")
            wait_until(lambda: procfs.statuses(writer.pid)[writer.pid]["State"][0] == "S",
                       "the write blocked")
            before = procfs.snapshot(writer.pid)
            perch("record", "-d", "300ms", "-o", self.trace, "-p", writer.pid)
            self.assertEqual(procfs.snapshot(writer.pid), before)
            written, _ = writer.communicate(timeout=HANG_SECONDS)
        self.assertEqual((writer.returncode, len(written)), (0, size))


class WithoutRoot(TestCase):
    def test_user_records_a_command(self) -> None:
        require_root()
        output = output_of(*AS_NOBODY, self.copy(perch_path()), "record", *FULL, "-o", self.trace,
                           "--", self.copy(program("biased")))
        self.assertEqual(output, "1700000\n")
        self.assertGreater(sound_info(self.trace)["branches"], 1_000_000)

    def test_user_attaches_where_the_kernel_allows(self) -> None:
        require_root()
        with spinning(*AS_NOBODY, self.copy(program("spin"))) as target:
            result = run(*AS_NOBODY, self.copy(perch_path()), "record", *FULL, "-d", "500ms",
                         "-o", self.trace, "-p", target.pid)
        if procfs.yama_restricts_attaching():
            self.assert_error(result, "yama|ptrace_scope")
        else:
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertGreater(sound_info(self.trace)["branches"], 0)
