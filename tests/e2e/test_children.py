"""perch record --children"""

import os
import signal
import subprocess

import paths
import procfs
from harness import (CHILDREN, FAST_WINDOWS, FULL, HANG_SECONDS, TestCase, names_in, perch,
                     perch_path, processes_in, program, run, sound_info, succeed, symbols,
                     wait_until)
from recorder import attached, started
from shell import open_shell
from spinner import send_line, spinning
from stepping import Subject

RARE_WINDOWS = ("--window", "10ms", "--every", "300ms")  # children are born between these


class Launch(TestCase):
    def test_each_childs_path_is_exact(self) -> None:
        family = program("family")
        work = symbols(family)["collatz_steps"]
        recording = Subject(self.folder, [family]).record(*CHILDREN, gaps={"shared_memory"})
        children = [line.split() for line in recording.output.splitlines()]
        self.assertEqual((len(children), len(recording.threads)), (5, 6))
        for pid, number, how in children:
            with self.subTest(number=number, how=how):
                alone = Subject(self.folder, [family, number]).step()
                expected = paths.joined(paths.only_thread(alone.threads))
                recorded = paths.joined(recording.threads[int(pid)])
                if how == "executed":
                    paths.require_same(expected, recorded[-len(expected):])
                else:
                    paths.require_same(paths.through(work, expected), paths.through(work, recorded))

    def test_child_starts_where_its_parent_forked(self) -> None:
        child = int(self.record("sh", "-c", "true & echo $!; wait", options=(*FULL, *CHILDREN)))
        threads = paths.dump(self.trace)
        (stretch,) = threads.pop(child)
        assert stretch.start and stretch.end
        self.assertEqual((stretch.start.reason, stretch.end.reason), ("thread", "thread"))
        self.assertIn(stretch.branches[0].source,
                      {branch.source for branch in paths.joined(paths.only_thread(threads))})

    def test_daemon_is_followed_to_its_end(self) -> None:
        """It starts its work only once the command has exited."""
        daemon = """(while grep -qs "^State:.[^Z]" /proc/$1/status; do sleep 0.01; done
                     exec "$0") &"""
        result = run(perch_path(), "record", *FULL, *CHILDREN, "-o", self.trace, "--", "sh", "-c",
                     'setsid --fork sh -c "$1" "$0" $$; exit 3', program("recursion"), daemon)
        self.assertEqual(result.returncode, 3, result.stderr)
        sound_info(self.trace)
        self.assertIn("recursion", names_in(self.trace))

    def test_orphan_is_reaped_after_the_recording(self) -> None:
        script = "(sleep 1000 >&- 2>&- & echo $$ $!); cat; exit 3"
        with started(self.trace, *CHILDREN, "-d", "200ms", "--", "sh", "-c", script,
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
            front = recorder.process
            assert front.stdout
            command, orphan = map(int, front.stdout.readline().split())
            wait_until(lambda: set(procfs.children(front.pid)) <= {command, orphan},
                       "the controller ended")
            os.kill(orphan, signal.SIGKILL)
            wait_until(lambda: procfs.children(front.pid) == [command], "the orphan was reaped")
            status, messages = recorder.wait()
        self.assertEqual(status, 3, messages)

    def test_perch_does_not_trace_itself(self) -> None:
        succeed("sh", "-c", '"$@" -p $$; exit $?', "sh",
                perch_path(), "record", *FULL, *CHILDREN, "-d", "200ms", "-o", self.trace)
        sound_info(self.trace)
        self.assertEqual(len(processes_in(self.trace)), 1)


class Attach(TestCase):
    def test_descendants_present_and_future(self) -> None:
        through_a_parent = ("sh", "-c", '"$0"; exit $?', program("spin"))
        for options in (FULL, RARE_WINDOWS):
            with self.subTest(options=options), open_shell() as shell:
                spinners = {shell.start(), *procfs.children(shell.start(*through_a_parent))}
                with attached(shell.pid, self.trace, (*options, *CHILDREN)) as recorder:
                    spinners |= {shell.start(), *procfs.children(shell.start(*through_a_parent))}
                    recorder.wait_for_branches(spinners)
                    recorder.interrupted()
                self.assertEqual(len(spinners), 4)
                self.assertLessEqual(processes_in(self.trace), set(procfs.tree(shell.pid)))
                procfs.require_no_trace_of_perch(shell.pid)

    def test_child_is_found_in_the_middle_of_exec(self) -> None:
        """For a moment it has no code mapped, which is no reason to give it up."""
        options = ("--window", "200us", "--every", "1ms", *CHILDREN)
        with open_shell() as shell, attached(shell.pid, self.trace, options) as recorder:
            for _ in range(100):
                shell.start(program("idle"))
            recorder.press_ctrl_c()
            status, messages = recorder.wait()
        self.assertEqual(status, 0, messages)
        self.assertNotIn("not recorded", messages)

    def test_orphan_is_found_by_its_session(self) -> None:
        """Its parent lives only for a moment between two windows."""
        script = 'echo ready; read -r; ("$0" <&0 >/dev/null & echo $!); cat'
        with spinning("setsid", "--wait", "bash", "-c", script, program("spin")) as starter:
            assert starter.stdout
            (leader,) = procfs.children(starter.pid)
            with attached(leader, self.trace, (*RARE_WINDOWS, *CHILDREN)) as recorder:
                recorder.pass_windows(1)
                send_line(starter)
                recorder.wait_for_branches({int(starter.stdout.readline())})
                recorder.interrupted()

    def test_children_are_left_alone_unless_asked_for(self) -> None:
        with open_shell() as shell:
            shell.start()
            with attached(shell.pid, self.trace, FULL) as recorder:
                shell.start()
                for job in shell.jobs:
                    procfs.require_no_trace_of_perch(job)
                recorder.interrupted()
        self.assertEqual(processes_in(self.trace), {shell.pid})

    def test_tree_is_left_as_it_was(self) -> None:
        with open_shell() as shell:
            jobs = [shell.start(program("idle")), shell.start()]
            procfs.wait_until_asleep(jobs[1])
            before = [procfs.snapshot(job) for job in jobs]
            for options in (FULL, FAST_WINDOWS) * 3:
                perch("record", *options, *CHILDREN, "-d", "40ms", "-o", self.trace,
                      "-p", shell.pid)
                self.assertEqual([procfs.snapshot(job) for job in jobs], before)

    def test_recording_lasts_until_all_have_ended(self) -> None:
        orphaning = ("bash", "-c", '"$0" <&0 & wait', program("spin"))
        with spinning(*orphaning) as parent:
            (orphan,) = procfs.children(parent.pid)
            with attached(parent.pid, self.trace, (*FAST_WINDOWS, *CHILDREN)) as recorder:
                recorder.wait_for_branches({orphan})
                parent.kill()
                parent.wait()
                recorder.pass_windows(10)
                parent.communicate(timeout=HANG_SECONDS)
                recorder.finished()
