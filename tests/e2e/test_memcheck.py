"""memcheck as a user meets it, with a command and on a running server."""

import json
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import procfs
from faults import BUILDS, check, kinds_by_fault
from harness import (HANG_SECONDS, Process, Result, TestCase, Word, background, perch_path,
                     program, run)
from scripts.memcheck import found_by_perch, perch_command
from spinner import spinning


def memcheck(fault: str, *options: Word, tool: str = "memcheck") -> Result:
    return run(perch_path(), "run", "-q", "-t", tool, *options, "--", program(BUILDS[0]), fault)


class Command(TestCase):
    def test_kinds_of_faults(self) -> None:
        """Where Valgrind runs, test_memcheck_oracle has all of them."""
        every = int(os.environ.get("TEST_EVERY_FAULT", 12))
        for name, kinds in list(kinds_by_fault().items())[::every]:
            with self.subTest(fault=name):
                found = check(self.folder, program(BUILDS[1]), name)
                self.assertEqual({finding.kind for finding in found}, kinds)
        self.assertEqual(check(self.folder, program(BUILDS[1]), "twins"), [])

    def test_awkward_programs(self) -> None:
        for case in ("unreadable_code", "vfork_that_allocates", "write_barrier", "sealed_pointer",
                     "untouched_blocks", "junk_in_unused_argument"):
            with self.subTest(case=case):
                self.assertEqual(check(self.folder, program("awkward"), case), [])
        self.assertEqual(check(self.folder, program("awkward_static"), "short_strings"), [])

    def test_forked_child(self) -> None:
        found = check(self.folder, program("awkward"), "overflow_in_child", options=("--children",))
        self.assertEqual([finding.kind for finding in found], ["InvalidWrite"])

    def test_text_has_all_three_stacks(self) -> None:
        own = r".*read_freed \(faults_of_access\.c:\d+\)\n"
        self.assertRegex(
            memcheck("read_freed").stdout,
            rf"(?s)^Invalid read of size 4: use after free.*\n    at{own}.*is 32 bytes inside a "
            rf"block of 64, freed\n    at free{own}.*and allocated\n    at calloc{own}"
            r".*memcheck: 1 error")

    def test_exit_status(self) -> None:
        for fault, status in (("free_twice", 9), ("lose_block", 9), ("twins", 0)):
            self.assertEqual(memcheck(fault, "--error-exitcode", 9).returncode, status)
        self.assertEqual(memcheck("free_twice").returncode, 0)

    def test_checks_can_be_left_out(self) -> None:
        for fault, option, count in (("lose_block", "no-leaks", 0),
                                     ("keep_only_the_middle", "no-possible-leaks", 0),
                                     ("lose_block", "no-possible-leaks", 1),
                                     ("branch_on_heap", "no-uninitialised", 0),
                                     ("write_freed", "no-uninitialised", 1)):
            self.assertIn(f"memcheck: {count} e", memcheck(fault, tool=f"memcheck,{option}").stdout)

    def test_suppressions(self) -> None:
        file = self.folder / "own.supp"
        for fault, entry, count in (
                ("read_freed", "Memcheck:Addr4\nfun:read_fr?ed\n...\nfun:main", 1),
                ("read_freed", "Memcheck:Addr8\nfun:read_freed", 0),
                ("read_freed", "Memcheck:Addr4\nfun:main", 0),
                ("read_freed", "Helgrind:Race\nfun:*", 0),
                ("branch_on_heap", "Memcheck:Cond\nobj:*/faults_O0", 1),
                ("write_unset", "Memcheck:Param\nwrite(buf)\n...\nsrc:faults_of_value.c", 1),
                ("lose_block", "Memcheck:Leak\nmatch-leak-kinds: definite\nfun:malloc", 1),
                ("lose_block", "Memcheck:Leak\nmatch-leak-kinds: possible\nfun:malloc", 0)):
            with self.subTest(entry=entry):
                file.write_text(f"# known\n{{\nits name\n{entry}\n}}\n")
                told = json.loads(memcheck(fault, "--json", "--suppressions", file).stdout)
                self.assertEqual((told["suppressed"], len(told["errors"])), (count, 1 - count))

    def test_generated_suppression_matches(self) -> None:
        told = memcheck("delete_array_as_one", tool="memcheck,gen-suppressions").stdout
        file = self.folder / "own.supp"
        file.write_text(told[told.index("{"):told.index("}") + 1])
        self.assertIn("0 errors, and 1 suppressed",
                      memcheck("delete_array_as_one", "--suppressions", file).stdout)

    def test_refusals(self) -> None:
        file = self.folder / "own.supp"
        self.assert_error(memcheck("twins", "--suppressions", file), "own.supp")
        file.write_text("{\nname\nMemcheck:Addr4\nfunc:main\n}\n")
        self.assert_error(memcheck("twins", "--suppressions", file), r"own.supp\D+4")
        file.write_bytes(b"# known\r{\rname\rMemcheck:Addr4\rfun:main\r}\r")
        self.assert_error(memcheck("twins", "--suppressions", file), "carriage return")
        for options in (("--budget", "1%"), ("--window", "5ms", "--every", "20ms")):
            self.assert_error(memcheck("twins", *options), "needs to see everything")
        self.assert_error(memcheck("twins", "-t", "mix"), "alone|by itself")


def order(server: Process, word: str) -> None:
    assert server.stdout
    print(word, file=server.stdin, flush=True)
    assert server.stdout.readline() == word + "\n", "the server has failed"


class Server(TestCase):
    @contextmanager
    def checking(self, server: Process) -> Iterator[Process]:
        self.report = self.folder / "report.json"
        with background(*perch_command(perch_path(), self.report, "-q", "-p", server.pid)) as perch:
            order(server, "wait")
            order(server, "work")
            yield perch

    def test_planted_faults(self) -> None:
        with spinning(program("planted")) as server:
            order(server, "leak")
            with self.checking(server) as perch:
                for word in ("overflow", "stale", "leak", "work"):
                    order(server, word)
                perch.terminate()
                self.assertEqual(perch.wait(HANG_SECONDS), 0)
            procfs.require_no_trace_of_perch(server.pid)
            order(server, "work")
        found = found_by_perch(self.report)
        self.assertEqual([each.kind for each in found],
                         ["InvalidWrite", "InvalidRead", "Leak_DefinitelyLost"], found)
        for finding, function in zip(found, ("overflow", "stale", "leak")):
            self.assertIn(function, [frame.function for frame in finding.stack])
        self.assertIn(found[2].size, range(98 * 777, 101 * 777, 777), "registers may keep some")

    def test_heap_outlives_perch(self) -> None:
        with spinning(program("planted")) as server:
            for how in (signal.SIGKILL, signal.SIGTERM) * 2:
                with self.checking(server) as perch:
                    os.killpg(perch.pid, how)
                    perch.wait(HANG_SECONDS)
                for _ in range(20):
                    order(server, "work")
            self.assertEqual(found_by_perch(self.report), [])
            procfs.require_no_trace_of_perch(server.pid)
