"""Targets in other namespaces, of other users, and under policies that arrive from outside."""

from contextlib import suppress
from pathlib import Path

import procfs
from harness import (AS_NOBODY, CHILDREN, FAST_WINDOWS, FULL, TestCase, Word, names_in, perch_path,
                     processes_in, program, require_root)
from recorder import Refused, attached
from target import Target, running

OWN_PIDS = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")


class Confinement(TestCase):
    def setUp(self) -> None:
        super().setUp()
        require_root()
        self.executable = self.copy(program("steady_static"))

    def start(self, *command: Word) -> Target:
        target = self.enterContext(running(*command))
        (target.pid,) = procfs.children(target.pid) or [target.pid]
        return target

    def assert_recorded(self, target: Target) -> None:
        for options in (FAST_WINDOWS, FULL):
            target.record(self.trace, options, 0.3)
        self.assertIn("hazard_work", names_in(self.trace))

    def test_another_user(self) -> None:
        self.assert_recorded(self.start(*AS_NOBODY, self.executable))

    def test_pid_namespace(self) -> None:
        self.assert_recorded(self.start(*OWN_PIDS, self.executable))

    def test_user_namespace(self) -> None:
        self.assert_recorded(self.start(*AS_NOBODY, "unshare", "--map-root-user", self.executable))

    def start_in_container(self, executable: Path) -> Target:
        enter = 'mount --bind -o ro "$0" "$0" && exec chroot --userspec=65534:65534 "$0" "$1"'
        return self.start(*OWN_PIDS, "sh", "-c", enter, self.folder, f"/{executable.name}")

    def test_empty_read_only_root(self) -> None:
        self.assert_recorded(self.start_in_container(self.executable))

    def test_tree_in_a_container(self) -> None:
        target = self.start_in_container(self.copy(program("prefork_server_static")))
        for options in (FAST_WINDOWS, FULL):
            with attached(target.pid, self.trace, (*options, *CHILDREN)) as recorder:
                target.wait_until(lambda: len(recorder.processes_so_far()) > 20,
                                  "20 workers were recorded")
                recorder.interrupted()
            target.require_released()
            self.assertIn(target.pid, processes_in(self.trace))
            self.assertIn("answer", names_in(self.trace))

    def test_memfd_noexec(self) -> None:
        # The setting belongs to the pid namespace.
        enter = 'echo 2 > /proc/sys/vm/memfd_noexec && exec "$0"'
        target = self.start(*OWN_PIDS, "sh", "-c", enter, self.executable)
        with suppress(Refused):
            self.assert_recorded(target)
        target.require_released()

    def test_leaving_after_a_deadly_filter_arrived(self) -> None:
        with running(perch_path(), "record", *FULL, "-d", "300ms", "-o", self.trace, "--",
                     program("seccomp_kill")) as target:
            target.advance(0.6)
