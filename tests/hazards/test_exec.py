"""An exec at an awkward moment, or of an awkward program."""

import os
import time
from pathlib import Path

import procfs
from harness import (AS_NOBODY, FAST_WINDOWS, FULL, NOBODY, SOMEBODY, Result, TestCase, Word,
                     names_in, output_of, perch_path, preloading, program, require, require_root,
                     run, sound_info, wait_until)
from recorder import started
from spinner import end, send_line, spinning
from target import running


class Moments(TestCase):
    def test_between_windows_and_before_a_cut_transfer(self) -> None:
        with (running(program("exec_between_windows")) as target,
              started(self.trace, "--window", "5ms", "--every", "30ms",
                      "-p", target.pid) as recorder):
            target.wait_until(
                lambda: len(target.said("exec")) >= 20 or recorder.process.poll() is not None,
                "the program replaced itself 20 times")
            recorder.interrupted()
            target.require_released()

    def test_to_32_bits_across_the_end_of_a_window(self) -> None:
        """No second window comes that could let the process go."""
        with (spinning(program("slow_exec"), program("narrow")) as target,
              started(self.trace, "--window", "10ms", "--every", "60m",
                      "-p", target.pid) as recorder):
            end(target)
            recorder.press_ctrl_c()
            status, messages = recorder.wait()
        self.assertTrue(status == 0 or "32-bit" in messages, messages)

    def test_long_after_attaching_to_shared_memory(self) -> None:
        for options in (FULL, FAST_WINDOWS):
            with (self.subTest(options=options),
                  spinning(program("late_exec"), program("spin")) as parent):
                (child,) = procfs.children(parent.pid)
                with started(self.trace, *options, "-p", child) as recorder:
                    wait_until(lambda: procfs.is_traced(child), "perch attached")
                    time.sleep(0.1)  # lets a window pass
                    send_line(parent)
                    recorder.wait_for_branches({child})
                    recorder.interrupted()
                self.assertIn("spin", names_in(self.trace))


class SetUserId(TestCase):
    """perch and the command run as nobody."""

    def set_user_id_copy(self, executable: Path, owner: int) -> Path:
        require_root()
        copy = self.copy(executable)
        os.chown(copy, owner, NOBODY)
        copy.chmod(0o4750)
        return copy

    def record_exec_of(self, *command: Word) -> Result:
        result = run(*AS_NOBODY, self.copy(perch_path()), "record", "-q", *FULL, "-o", self.trace,
                     "--", "env", *command)
        sound_info(self.trace)
        return result

    def test_own_file_is_recorded(self) -> None:
        result = self.record_exec_of(self.set_user_id_copy(program("dispatch"), NOBODY))
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertFalse(sound_info(self.trace)["gaps"].get("privileged_exec"))
        self.assertIn("by_switch", names_in(self.trace))

    def test_anothers_file_keeps_its_privileges_and_its_status(self) -> None:
        """It lives long enough for perch to try to attach again."""
        shell = (self.set_user_id_copy(Path("/bin/bash"), SOMEBODY), "-p", "-c")
        require(output_of(*AS_NOBODY, *shell, "echo $EUID") == f"{SOMEBODY}\n",
                f"cannot run: set-user-id has no effect in {self.folder}")
        result = self.record_exec_of(*shell, "echo $EUID; sleep 0.5; exit 7")
        self.assertEqual((result.returncode, result.stdout), (7, f"{SOMEBODY}\n"), result.stderr)
        self.assertRegex(result.stderr, r"\A.*gains privileges.*\n\Z")


class ExecDuringTheChecks(TestCase):
    def test_is_no_reason_to_refuse(self) -> None:
        slow = preloading(program("libmock_slow_proc.so"))
        with running(program("exec_from_thread")) as target:
            for _ in range(100):
                result = run(*slow, perch_path(), "check", "-p", target.pid)
                self.assertEqual(result.returncode, 0, result.stderr)
