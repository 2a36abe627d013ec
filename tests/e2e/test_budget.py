"""--budget and `perch adjust`. What they really cost is for the benchmarks to say."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import procfs
from harness import (AS_NOBODY, FAST_WINDOWS, FULL, Result, TestCase, Word, output_of, perch,
                     perch_path, program, require_root, run, sound_info, succeed, wait_until)
from recorder import Recorder, attached, started
from spinner import spinning

ONE_WINDOW = ("--window", "1ms", "--every", "100h")


class Budget(TestCase):
    def windows_with(self, budget: str) -> int:
        with spinning() as target:
            perch("record", "--budget", budget, "-d", "3s", "-o", self.trace, "-p", target.pid)
        return sound_info(self.trace)["windows"]

    def test_a_larger_budget_buys_more_windows(self) -> None:
        few = self.windows_with("0.01%")
        self.assertIn(few, range(3, 10))
        self.assertGreater(self.windows_with("100%"), few)

    def test_summary_has_the_cost(self) -> None:
        with spinning() as target:
            for mode in ((), FULL, FAST_WINDOWS):
                with self.subTest(mode=mode):
                    result = succeed(perch_path(), "record", *mode, "-d", "1s", "-o", self.trace,
                                     "-p", target.pid)
                    self.assertRegex(result.stderr, r"cost [\d.]+% .* [1-9][\d.]* m?s in perch, "
                                                    r"and about [1-9][\d.]* [um]?s in the target")

    def test_end_of_a_command_between_windows(self) -> None:
        result = run(perch_path(), "record", *ONE_WINDOW, "-o", self.trace, "--",
                     "sh", "-c", "sleep 1; exit 3")
        self.assertEqual((result.returncode, sound_info(self.trace)["windows"]), (3, 1))


class Adjust(TestCase):
    @contextmanager
    def recording(self, options: Sequence[Word]) -> Iterator[tuple[Recorder, int]]:
        with spinning() as target, attached(target.pid, self.trace, options) as recorder:
            wait_until(lambda: self.try_adjust().returncode == 0, "perch answered")
            yield recorder, target.pid

    def try_adjust(self, *options: Word) -> Result:
        return run(perch_path(), "adjust", self.trace, *options)

    def dials(self, *arguments: Word) -> dict[str, str]:
        return dict(re.findall(r"(?m)^(\w+)  +(.*)$", perch("adjust", *arguments)))

    def test_default_is_a_budget_however_the_recording_is_named(self) -> None:
        with self.recording(()) as (recorder, pid):
            for name in (str(self.trace), f"--pid={pid}", f"--pid={recorder.process.pid}"):
                dials = self.dials(name)
                self.assertEqual((dials["Budget"], dials["Bursts"]), ("1%", "none"))
                self.assertIn("%", dials["Cost"])
            recorder.interrupted()

    def test_windows_then_budget(self) -> None:
        with self.recording(ONE_WINDOW) as (recorder, _):
            dials = self.dials(self.trace, *FAST_WINDOWS)
            self.assertEqual((dials["Budget"], dials["Windows"]), ("none", "5 ms every 15 ms"))
            recorder.pass_windows(10)
            self.dials(self.trace, *ONE_WINDOW)
            self.assertEqual(self.dials(self.trace, "--budget", "50%")["Budget"], "50%")
            recorder.pass_windows(10)
            recorder.interrupted()

    def test_a_long_window_is_cut_short(self) -> None:
        with self.recording(("--window", "1h", "--every", "2h")) as (recorder, _):
            self.dials(self.trace, *FAST_WINDOWS)
            recorder.pass_windows(3)
            recorder.interrupted()

    def test_bursts_begin_and_end(self) -> None:
        with self.recording(FAST_WINDOWS) as (recorder, _):
            dials = self.dials(self.trace, "--burst", 10, "--skip", 1000)
            self.assertEqual((dials["Windows"], dials["Bursts"]),
                             ("5 ms every 15 ms", "record 10 checks, skip 1000"))
            recorder.pass_windows(10)
            self.assertEqual(self.dials(self.trace, "--no-bursts")["Bursts"], "none")
            recorder.pass_windows(10)
            recorder.interrupted()
        starts = output_of("sh", "-c", '"$0" dump --raw "$1" | grep ^start', perch_path(),
                           self.trace)
        reasons = [line.split()[-1] for line in starts.splitlines()]
        self.assertIn("burst", reasons)
        self.assertNotIn("burst", reasons[-3:])

    def test_full_recording_only_shows(self) -> None:
        with self.recording((*FULL, "--burst", 1, "--skip", 100000)) as (recorder, _):
            self.assert_error(self.try_adjust("--budget", "1%"), "instead of --full")
            self.assertEqual(self.dials(self.trace)["Budget"], "none")
            recorder.interrupted()

    def test_nothing_is_left_after_a_kill(self) -> None:
        with self.recording(()) as (recorder, pid):
            name = f"@perch-adjust/{recorder.process.pid}/"
            self.assertIn(name, Path("/proc/net/unix").read_text(errors="replace"))
            os.kill(recorder.process.pid, signal.SIGKILL)
            recorder.wait()
            self.assertNotIn(name, Path("/proc/net/unix").read_text(errors="replace"))
            self.assert_error(self.try_adjust(), "no recording")
            self.assert_error(run(perch_path(), "adjust", "-p", pid), "no recording")
            self.assertEqual(list(self.folder.iterdir()), [self.trace])
            wait_until(lambda: not procfs.has_perch_mapped(pid), "perch left")

    def test_another_user_is_refused(self) -> None:
        require_root()
        with self.recording(()) as (recorder, _):
            result = run(*AS_NOBODY, self.copy(perch_path()), "adjust", "--budget", "9%",
                         "-p", recorder.process.pid)
            self.assert_error(result, "another user's")
            self.assertEqual(self.dials(self.trace)["Budget"], "1%")
            recorder.interrupted()

    def test_the_target_is_refused(self) -> None:
        script = 'read go; "$0" adjust "$1" --budget 9% 2>&1; exec "$2"'
        with started(self.trace, "--", "sh", "-c", script, perch_path(), self.trace,
                     program("spin"), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
            assert recorder.process.stdout
            wait_until(lambda: self.try_adjust().returncode == 0, "perch answered")
            print(file=recorder.process.stdin, flush=True)
            self.assertIn("its own target", recorder.process.stdout.readline())
            self.assertEqual(self.dials(self.trace)["Budget"], "1%")
            recorder.finished()
