"""When perch cannot record, it gives a cause and a remedy, and touches nothing."""

import ctypes
import os
import time
from pathlib import Path

import procfs
from harness import (AS_NOBODY, FAST_WINDOWS, FULL, Result, TestCase, Word, perch_path, program,
                     require_root, run)
from recorder import attached
from spinner import spinning

PTRACE_SEIZE = 0x4206


class Errors(TestCase):
    def attach(self, pid: int) -> Result:
        return run(perch_path(), "record", "-d", "1s", "-o", self.trace, "-p", pid)

    def assert_nobody_is_refused(self, pid: int, about: str) -> None:
        require_root()
        time.sleep(0.1)  # a new thread starts with all signals blocked
        before = procfs.snapshot(pid)
        self.assert_error(run(*AS_NOBODY, self.copy(perch_path()), "record", "-d", "1s",
                              "-o", self.trace, "-p", pid), about)
        self.assertEqual(procfs.snapshot(pid), before)

    def test_no_such_process(self) -> None:
        impossible = int(Path("/proc/sys/kernel/pid_max").read_text())
        self.trace.write_text("precious")
        self.assert_error(self.attach(impossible), str(impossible))
        self.assertEqual([file.read_bytes() for file in self.folder.iterdir()], [b"precious"])

    def test_process_has_exited(self) -> None:
        pid = os.posix_spawnp("true", ["true"], os.environ)
        self.addCleanup(os.waitpid, pid, 0)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        self.assert_error(self.attach(pid), str(pid))

    def test_process_of_another_user(self) -> None:
        with spinning() as target:
            self.assert_nobody_is_refused(target.pid, "permi|root|sudo")

    def test_process_not_dumpable(self) -> None:
        require_root()
        unreadable = self.copy(program("spin"))
        unreadable.chmod(0o711)
        with spinning(*AS_NOBODY, "env", unreadable) as target:
            self.assert_nobody_is_refused(target.pid, "dumpable")

    def test_process_already_traced(self) -> None:
        with spinning() as target:
            self.assertEqual(ctypes.CDLL(None).ptrace(PTRACE_SEIZE, target.pid, None, None), 0)
            self.assert_error(self.attach(target.pid), rf"\b{os.getpid()}\b")
            self.assertFalse(procfs.has_perch_mapped(target.pid))

    def test_second_perch(self) -> None:
        for options in (FULL, FAST_WINDOWS, ("--window", "1ms", "--every", "1000s")):
            with (self.subTest(options=options), spinning() as target,
                  attached(target.pid, self.folder / "first.trace", options) as first):
                time.sleep(0.1)
                self.assert_error(self.attach(target.pid), "traced|already|another")
                first.interrupted()

    def test_unwritable_output(self) -> None:
        witness = self.folder / "command-ran"
        for output in (self.folder / "missing" / "x.trace", self.folder):
            with self.subTest(output=output):
                result = run(perch_path(), "record", "-o", output, "--", "touch", witness)
                self.assert_error(result, output.name)
                self.assertEqual(list(self.folder.iterdir()), [])


class Usage(TestCase):
    def assert_usage_error(self, about: str, *arguments: Word) -> None:
        with self.subTest(arguments=arguments):
            result = run(perch_path(), *arguments, cwd=self.folder)
            self.assert_error(result, about, status=2)
            self.assertEqual((result.stdout, list(self.folder.iterdir())), ("", []))

    def test_bad_duration(self) -> None:
        for duration in ("", "soon", "10parsecs", "-1s", "0s", "1s5", "9" * 30 + "s", "nans"):
            self.assert_usage_error("duration|-d", "record", "-d", duration, "--", "true")

    def test_bad_pid(self) -> None:
        for pid in ("mariadbd", "", "99999999x"):
            self.assert_usage_error("pid|process", "record", "-p", pid)

    def test_bad_windows(self) -> None:
        self.assert_usage_error("window", "record", "--window", "2s", "--every", "1s", "--", "true")
        self.assert_usage_error("full", "record", *FULL, *FAST_WINDOWS, "--", "true")

    def test_bad_bursts(self) -> None:
        for count in ("0", "-3", "many"):
            self.assert_usage_error("burst", "record", "--burst", count, "--skip", 5, "--", "true")

    def test_no_target_or_two(self) -> None:
        self.assert_usage_error("-p|pid", "record")
        with spinning() as target:
            self.assert_usage_error("-p|pid", "record", "-p", target.pid, "--", "true")

    def test_unknown_words(self) -> None:
        self.assert_usage_error("rekord", "rekord")
        for command in ("record", "info", "report", "dump", "export"):
            self.assert_usage_error("--sideways", command, "--sideways")
        self.assert_usage_error("papyrus", "export", "x.trace", "--format", "papyrus")
