"""Process trees that are large, or change all the time."""

import procfs
from harness import CHILDREN, FAST_WINDOWS, FULL, TestCase, branches_by, names_in, program
from recorder import attached
from target import running


class Trees(TestCase):
    def test_200_children(self) -> None:
        with running(program("prefork_server"), 200) as target:
            tree = set(procfs.tree(target.pid))
            self.assertEqual(len(tree), 201)
            for options in (FULL, ("--window", "100ms", "--every", "150ms")):
                with attached(target.pid, self.trace, (*options, *CHILDREN)) as recorder:
                    recorder.wait_for_branches(tree)
                    recorder.interrupted()
                target.require_released()

    def test_no_worker_is_missed(self) -> None:
        with (running(program("prefork_server")) as target,
              attached(target.pid, self.trace, (*FULL, *CHILDREN)) as recorder):
            recorder.wait_for_branches({target.pid})
            before = set(procfs.children(target.pid))
            born: set[int] = set()
            while len(born) < 30:
                target.advance()
                born |= set(procfs.children(target.pid)) - before
            target.finish()
            self.assertEqual(recorder.finished()["lost"], 0)
        self.assertEqual(born - set(branches_by("pid", self.trace)), set())

    def test_workers_come_and_go_in_and_between_windows(self) -> None:
        with (running(program("prefork_server")) as target,
              attached(target.pid, self.trace, (*FAST_WINDOWS, *CHILDREN)) as recorder):
            target.wait_until(lambda: len(recorder.processes_so_far()) > 30,
                              "30 workers were recorded")
            recorder.interrupted()
            target.require_released()
        self.assertIn("answer", names_in(self.trace))

    def test_fork_storm_during_attach_and_detach(self) -> None:
        with running(program("fork_storm")) as target:
            for seconds in (0, 0.001, 0.003, 0.01, 0.03) * 2:
                for options in (FULL, FAST_WINDOWS):
                    target.record(self.trace, (*options, *CHILDREN), seconds)
