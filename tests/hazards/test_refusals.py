"""`perch check` foretells what `perch record` will do, and neither touches a target it refuses."""

import os
import re
import time
from collections.abc import Sequence
from resource import RLIMIT_AS, RLIMIT_NOFILE, prlimit

import procfs
from cgroups import memory_group
from harness import (AS_NOBODY, CHILDREN, FAST_WINDOWS, FULL, Result, TestCase, Word, complaint_of,
                     perch_path, preloading, program, require_root, run)
from recorder import attached
from shell import open_shell
from spinner import spinning, traced_by_another

# The kernel refuses to trace a process with more capabilities just as Yama does.
WITH_A_CAPABILITY = ("--inh-caps=+wake_alarm", "--ambient-caps=+wake_alarm")
WITH_MOCK_YAMA = ("unshare", "--mount", "sh", "-c", """
    mount -t tmpfs none /proc/sys/kernel && mkdir /proc/sys/kernel/yama &&
    echo 1 > /proc/sys/kernel/yama/ptrace_scope && exec "$@" """, "sh")


def without_figures(text: str) -> str:
    return re.sub(r"[\d.,]+", "N", text)


class Verdicts(TestCase):
    """`user` is a prefix for perch's command."""

    def setUp(self) -> None:
        super().setUp()
        require_root()
        self.perch = self.copy(perch_path())
        self.idle = self.copy(program("idle"))
        self.no_ptrace = preloading(self.copy(program("libmock_no_ptrace.so")))

    def start(self, *prefix: Word) -> int:
        return self.enterContext(spinning(*prefix, self.idle)).pid

    def check(self, pid: int, *options: Word, user: Sequence[Word] = ()) -> Result:
        return run(*user, *self.no_ptrace, self.perch, "check", *options, "-p", pid)

    def attach(self, pid: int, *options: Word, user: Sequence[Word] = ()) -> Result:
        return run(*user, self.perch, "record", *options, "-d", "50ms", "-o", self.trace, "-p", pid)

    def assert_accepted(self, pid: int, *options: Word, user: Sequence[Word] = ()) -> str:
        with procfs.untouched(*procfs.tree(pid)):
            checked = self.check(pid, *options, user=user)
        self.assertEqual(checked.returncode, 0, checked.stderr)
        self.assertRegex(checked.stdout, rf"\b{pid}\b")
        recorded = self.attach(pid, *options, user=user)
        self.assertEqual(recorded.returncode, 0, recorded.stderr)
        return checked.stdout + checked.stderr

    def assert_both_complain(self, pid: int, about: str, user: Sequence[Word] = ()) -> None:
        recorded = self.attach(pid, user=user)
        self.assert_error(recorded, about)
        self.assertFalse(self.trace.exists())
        checked = self.check(pid, user=user)
        self.assert_error(checked, about)
        self.assertEqual(without_figures(complaint_of(checked.stderr)),
                         without_figures(complaint_of(recorded.stderr)))

    def assert_refused(self, pid: int, about: str, user: Sequence[Word] = ()) -> None:
        with procfs.untouched(pid):
            self.assert_both_complain(pid, about, user)

    def test_ordinary_process(self) -> None:
        self.assert_accepted(self.start())

    def test_tree(self) -> None:
        with open_shell() as shell:
            shell.start(self.idle)
            self.assert_accepted(shell.pid, *CHILDREN)

    def test_tree_with_a_child_that_must_stay_native(self) -> None:
        with open_shell() as shell:
            child = shell.start(program("narrow"))
            self.assertRegex(self.assert_accepted(shell.pid, *CHILDREN), rf"\b{child}\b")

    def test_no_such_process(self) -> None:
        self.assert_both_complain(procfs.impossible_pid(), str(procfs.impossible_pid()))

    def test_process_has_exited(self) -> None:
        pid = os.posix_spawnp("true", ["true"], os.environ)
        self.addCleanup(os.waitpid, pid, 0)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        self.assert_both_complain(pid, str(pid))

    def test_thread_id(self) -> None:
        with spinning() as target:
            (tid,) = set(procfs.statuses(target.pid)) - {target.pid}
            self.assert_both_complain(tid, f"-p {target.pid}")

    def test_32_bit(self) -> None:
        with spinning(program("narrow")) as target:
            self.assert_refused(target.pid, "32-bit")

    def test_another_user(self) -> None:
        self.assert_refused(self.start(), "permi|root|sudo", user=AS_NOBODY)

    def test_not_dumpable(self) -> None:
        self.idle.chmod(0o711)
        self.assert_refused(self.start(*AS_NOBODY, "env"), "dumpable", user=AS_NOBODY)

    def test_yama(self) -> None:
        if procfs.yama_restricts_attaching():
            self.assert_refused(self.start(*AS_NOBODY), "yama", user=AS_NOBODY)
        else:
            self.assert_refused(self.start(*AS_NOBODY, *WITH_A_CAPABILITY), "yama",
                                user=(*WITH_MOCK_YAMA, *AS_NOBODY))

    def test_already_traced(self) -> None:
        pid = self.start()
        with traced_by_another(pid) as tracer:
            self.assert_refused(pid, rf"\b{tracer}\b")

    def test_second_perch(self) -> None:
        for options in (FULL, FAST_WINDOWS, ("--window", "1ms", "--every", "1000s")):
            with (self.subTest(options=options), spinning() as target,
                  attached(target.pid, self.folder / "first.trace", options) as first):
                time.sleep(0.1)
                # The words depend on whether a window is open.
                for result in (self.attach(target.pid), self.check(target.pid)):
                    self.assert_error(result, "traced|already|another")
                first.interrupted()

    def test_full_descriptor_table(self) -> None:
        pid = self.start()
        prlimit(pid, RLIMIT_NOFILE, (3, 3))
        self.assert_refused(pid, "descriptor|open files")

    def test_too_little_address_space(self) -> None:
        pid = self.start()
        limit = (procfs.kibibytes(pid, "VmSize") + 1024) << 10
        prlimit(pid, RLIMIT_AS, (limit, limit))
        self.assert_refused(pid, "address space")

    def test_too_little_memory(self) -> None:
        group = self.enterContext(memory_group())
        pid = self.start(*group.entrance())
        group.leave_room(256 << 10)
        self.assert_refused(pid, "memory")

    def test_filter_that_this_user_cannot_read(self) -> None:
        pid = self.start(*AS_NOBODY, self.copy(program("filtered")), "harmless")
        self.assert_refused(pid, "seccomp|yama" if procfs.yama_restricts_attaching() else "seccomp",
                            user=AS_NOBODY)

    def test_filter_that_root_reads_once_attached(self) -> None:
        self.assertIn("seccomp", self.assert_accepted(self.start(program("filtered"), "harmless")))

    def test_hostile_filter_is_found_only_once_attached(self) -> None:
        pid = self.start(program("filtered"), "hostile")
        before = procfs.snapshot(pid)
        self.assertEqual(self.check(pid).returncode, 0)
        self.assert_error(self.attach(pid), "seccomp")
        self.assertEqual(procfs.snapshot(pid), before)
