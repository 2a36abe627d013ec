"""A child that perch cannot trace runs natively, with a warning, and the recording goes on."""

import os
import sys
from pathlib import Path

import procfs
from harness import (AS_NOBODY, CHILDREN, FAST_WINDOWS, FULL, SOMEBODY, TestCase, Word, names_in,
                     output_of, perch_path, program, require, require_root, sound_info, succeed)
from recorder import Recorder, attached
from shell import Shell, open_shell
from spinner import traced_by_another


class UntraceableChildren(TestCase):
    def assert_goes_on(self, shell: Shell, recorder: Recorder, native: list[int], why: str) -> None:
        recorder.wait_for_branches({shell.start()})
        recorder.press_ctrl_c()
        status, messages = recorder.wait()
        self.assertEqual(status, 0, messages)
        sound_info(self.trace)
        for pid in native:
            self.assertRegex(messages, rf"\b{pid}\b")
            self.assertFalse(procfs.has_perch_mapped(pid))
        self.assertRegex(messages, why)

    def assert_left_native(self, why: str, *command: Word) -> None:
        """One such child is there from the start, and another comes later."""
        for options in (FULL, FAST_WINDOWS):
            with self.subTest(options=options), open_shell() as shell:
                present = shell.start(*command)
                with attached(shell.pid, self.trace, (*options, *CHILDREN)) as recorder:
                    self.assert_goes_on(shell, recorder, [present, shell.start(*command)], why)
                procfs.require_no_trace_of_perch(shell.pid)

    def test_32_bit(self) -> None:
        self.assert_left_native("32-bit|64-bit", program("narrow"))

    def test_hostile_filter(self) -> None:
        self.assert_left_native("seccomp", program("filtered"), "hostile", program("spin"))

    def test_traced_by_another(self) -> None:
        with open_shell() as shell:
            child = shell.start()
            with (traced_by_another(child),
                  attached(shell.pid, self.trace, (*FULL, *CHILDREN)) as recorder):
                self.assert_goes_on(shell, recorder, [child], "traced")

    def test_asks_for_its_own_tracer(self) -> None:
        script = ("import ctypes, os\n"
                  "if not os.fork():\n"
                  "    result = ctypes.CDLL(None).ptrace(0, 0, 0, 0)\n"
                  "    print(result, 'memfd:perch' in open('/proc/self/maps').read(), flush=True)\n"
                  "    os._exit(0)\n"
                  "os.wait()")
        result = succeed(perch_path(), "record", *FULL, *CHILDREN, "-o", self.trace, "--",
                         sys.executable, "-S", "-c", script)
        self.assertEqual(result.stdout, "0 False\n")
        self.assertIn("asks its parent to trace it", result.stderr)

    def test_set_user_id_keeps_its_privileges(self) -> None:
        require_root()
        privileged = self.copy(Path("/usr/bin/id"))
        os.chown(privileged, SOMEBODY, SOMEBODY)
        privileged.chmod(0o4755)
        command = ("sh", "-c", '"$0" -u; "$1"; exit $?', privileged, self.copy(program("family")))
        require(output_of(*AS_NOBODY, *command).startswith(f"{SOMEBODY}\n"),
                f"cannot run: set-user-id has no effect in {self.folder}")
        result = succeed(*AS_NOBODY, self.copy(perch_path()), "record", *FULL, *CHILDREN,
                         "-o", self.trace, "--", *command)
        self.assertEqual(result.stdout.splitlines()[0], str(SOMEBODY))
        self.assertIn("collatz_steps", names_in(self.trace))
        self.assertRegex(result.stderr, "set-user-id|privilege")
