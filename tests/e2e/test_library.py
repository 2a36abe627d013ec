"""libperch, and the binary interface."""

import ctypes
import itertools
import json
import os
import re
import select
import signal
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from unittest import mock

import binding
import paths
import procfs
from binding import Failure, check, library, options, words
from harness import (HANG_SECONDS, SOURCES, names_in, output_of, perch, perch_path, program,
                     sound_info, symbols, wait_until)
from spinner import spinning
from tooling import ToolCase, ask, numbers_in, subject, witness

KINDS = ("taken", "not-taken", "jump", "call", "ijump", "icall", "return")
MILLISECOND = 1_000_000


def listed(function: Any, trace: ctypes.c_void_p) -> list[Any]:
    items = (function(trace, index) for index in itertools.count())
    return [item.contents for item in itertools.takewhile(bool, items)]


class Reading(ToolCase):
    def open(self) -> ctypes.c_void_p:
        trace = ctypes.c_void_p()
        check(library.perch_trace_open(bytes(self.trace), trace))
        self.addCleanup(library.perch_trace_close, trace)
        return trace

    def test_facts_modules_and_threads(self) -> None:
        self.record(*subject("crowd", 10))
        trace, info = self.open(), json.loads(perch("info", self.trace, "--json"))
        facts = library.perch_trace_facts(trace).contents
        self.assertEqual((facts.cpu.decode(), facts.branches, facts.windows, facts.scale,
                          facts.losses, facts.has_order, facts.is_complete),
                         (os.uname().machine, info["branches"], 1, 1, 0, 1, 1))
        self.assertEqual({(thread.pid, thread.tid)
                          for thread in listed(library.perch_trace_thread, trace)},
                         {(thread["pid"], thread["tid"]) for thread in info["thread_list"]})
        modules = {module.path: module.build_id
                   for module in listed(library.perch_trace_module, trace)}
        self.assertIn(f"Build ID: {modules[bytes(program('subject'))].decode()}\n",
                      output_of("readelf", "-n", program("subject")))

    def test_replay_is_the_dump(self) -> None:
        self.record(program("threads"), options=("--full", "--burst", 100, "--skip", 100))
        threads: dict[int, list[list[paths.Branch]]] = {}

        def visit(pointer: Any, _: None) -> bool:
            branch = pointer.contents
            stretches = threads.setdefault(branch.thread.contents.tid, [])
            stretches.extend([[]] if branch.is_first else [])
            stretches[-1].append(
                paths.Branch(KINDS[branch.kind], branch.from_address, branch.to_address))
            return True

        trace = self.open()
        check(library.perch_trace_replay(trace, binding.BranchVisitor(visit), None))
        self.assertEqual(len(threads), 5)
        self.assertEqual(threads, {tid: [each.branches for each in stretches if each.branches]
                                   for tid, stretches in paths.dump(self.trace).items()})

        visits = itertools.count(1)
        check(library.perch_trace_replay(
            trace, binding.BranchVisitor(lambda *_: next(visits) < 3), None))
        self.assertEqual(next(visits), 4)

    def test_edges_and_names(self) -> None:
        self.record(*subject("phases"), options=("--full", "--edges"))
        trace, calls = self.open(), Counter[tuple[bytes, int]]()

        def visit(pointer: Any, _: None) -> bool:
            edge, start = pointer.contents, ctypes.c_uint64()
            name = library.perch_trace_function(trace, edge.destination, start)
            calls[name, start.value] += edge.count * (KINDS[edge.kind] == "call")
            return True

        library.perch_trace_edges(trace, binding.EdgeVisitor(visit), None)
        self.assertEqual(calls[b"leaf", symbols(program("subject"))["leaf"].start], 14)
        self.assertIsNone(library.perch_trace_line(trace, binding.Location(), ctypes.c_uint32()))
        with self.assertRaisesRegex(Failure, "no order\n.*perch_trace_edges"):
            check(library.perch_trace_replay(trace, binding.BranchVisitor(visit), None))

    def test_bad_files(self) -> None:
        self.record(*subject("phases"))
        self.trace.write_bytes(self.trace.read_bytes()[:-1])
        self.assertFalse(library.perch_trace_facts(self.open()).contents.is_complete)
        self.trace = self.trace.with_name("a\033b")
        self.trace.write_text("This is a text, and as long as the head of a trace.")
        with self.assertRaisesRegex(Failure, r"a\\x1bb.*\n."):
            self.open()


class Driving(ToolCase):
    def attach(self, given: Any) -> ctypes.c_void_p:
        attachment = binding.attach(given)
        self.addCleanup(library.perch_attachment_close, attachment)
        return attachment

    def wait(self, attachment: ctypes.c_void_p) -> int:
        status = ctypes.c_int()
        descriptor = library.perch_attachment_descriptor(attachment)
        self.assertTrue(select.select([descriptor], [], [], HANG_SECONDS)[0])
        check(library.perch_attachment_wait(attachment, status))
        self.assertTrue(library.perch_attachment_poll(attachment).contents.has_ended)
        return status.value

    def test_command(self) -> None:
        """It gets nothing of the library's, nor the caller's descriptors."""
        leaked = os.open(self.folder, os.O_RDONLY)
        self.addCleanup(os.close, leaked)
        os.set_inheritable(leaked, True)
        script = f'test -n "$PERCH_BULLETIN" -o -e /dev/fd/3 -o -e /dev/fd/{leaked} || exit 7'
        attachment = self.attach(options(command=words("sh", "-c", script), is_full=1,
                                         output=bytes(self.trace)))
        self.assertEqual(self.wait(attachment), 7)
        self.assertGreater(sound_info(self.trace)["branches"], 0)

    def test_tools(self) -> None:
        with spinning(*subject("serve")) as target:
            attachment = self.attach(options(target.pid, tools=words(witness("wrap=leaf")),
                                             output=bytes(self.output)))
            calls = ask(target, 1000)
            library.perch_attachment_stop(attachment)
            self.assertEqual(self.wait(attachment), 0)
        self.assertEqual(numbers_in(self.told()), {"successors": calls})

    def test_adjusting(self) -> None:
        def adjust(**dials: int) -> None:
            check(library.perch_attachment_adjust(
                attachment, binding.Dials(ctypes.sizeof(binding.Dials), **dials)))

        with spinning() as target:
            attachment = self.attach(options(target.pid, window=5 * MILLISECOND,
                                             every=3_600_000 * MILLISECOND,
                                             output=bytes(self.trace)))
            with self.assertRaisesRegex(Failure, "go together\n."):
                adjust(burst=1)
            adjust(window=5 * MILLISECOND, every=15 * MILLISECOND)
            wait_until(lambda: library.perch_attachment_poll(attachment).contents.windows > 5,
                       "windows came often")
            library.perch_attachment_stop(attachment)
            self.wait(attachment)
            procfs.require_no_trace_of_perch(target.pid)
        self.assertIn("digit_sum", names_in(self.trace))
        with self.assertRaisesRegex(Failure, "has ended"):
            adjust(budget=100)

    def test_duration_for_a_caller_that_ignores_its_children(self) -> None:
        with spinning() as target:
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            try:
                self.assertEqual(self.wait(self.attach(options(
                    target.pid, duration=20 * MILLISECOND, output=bytes(self.trace)))), -1)
            finally:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        sound_info(self.trace)

    def test_a_stopped_command_goes_on(self) -> None:
        attachment = self.attach(options(command=words("sleep", 600), output=bytes(self.trace)))
        library.perch_attachment_stop(attachment)
        self.assertEqual(self.wait(attachment), 0)
        warning = library.perch_attachment_warning(attachment, 0)
        self.assertRegex(warning, rb"goes on as pid \d+$")
        os.kill(int(warning.split()[-1]), signal.SIGKILL)
        self.assertIsNone(library.perch_attachment_warning(attachment, 1))

    def test_perch_leaves_when_its_caller_dies(self) -> None:
        with spinning() as target:
            script = (f"import binding as l; l.attach(l.options({target.pid}, is_full=1, "
                      f"output={bytes(self.trace)!r}))")
            output_of(sys.executable, "-c", script)  # returns when perch has closed the pipes
            procfs.require_no_trace_of_perch(target.pid)
        sound_info(self.trace)

    def test_errors(self) -> None:
        true, output = words("true"), bytes(self.trace)
        later = binding.structure((binding.Options, "known"), (ctypes.c_uint64, "unknown"))
        grown = options(size=ctypes.sizeof(later), command=true, output=output)
        for given, about in ((options(procfs.impossible_pid(), output=output), r"pid.*\n."),
                             (options(), "no process or command"),
                             (options(size=0), "size of 0\n.*sizeof"),
                             (options(command=true, budget=1), "budget.*\n.*0.01%"),
                             (options(command=true, tools=words("absent")), "absent"),
                             (later(grown, 1), "lacks\n.*later")):
            with self.subTest(about=about), self.assertRaisesRegex(Failure, about):
                self.attach(given)
        self.assertEqual(self.wait(self.attach(later(grown, 0))), 0)
        for executable, about in (("/nowhere", "cannot run /nowhere"), ("true", "without a word")):
            with mock.patch.dict(os.environ, PERCH=executable):
                self.assertRaisesRegex(Failure, about, self.attach, later(grown, 0))


class Interface(ToolCase):
    HEADERS = SOURCES.parents[2] / "include/perch"

    def exported(self, file: Path) -> set[str]:
        return set(output_of("nm", "-D", "--defined-only", "--format=just-symbols", file).split())

    def declared(self, *headers: Path) -> set[str]:
        return {name for header in headers for name in
                re.findall(r"(?m)^PERCH_API [^(;]*?(\w+)\(", header.read_text())}

    def test_library(self) -> None:
        self.assertEqual(self.exported(binding.PATH),
                         {"PERCH_0.1", *(f"{name}@@PERCH_0.1" for name in binding.SIGNATURES)})
        self.assertEqual(self.declared(self.HEADERS / "perch.h"), set(binding.SIGNATURES))
        self.assertIn("soname: [libperch.so.0]", output_of("readelf", "-d", binding.PATH))
        self.assertEqual(f"perch {library.perch_version().decode()}\n", perch("--version"))

    def test_functions_for_tools(self) -> None:
        """The list only grows. tools/abi.c pins the structures and the numbers."""
        pinned = set((SOURCES.with_name("tools") / "abi.txt").read_text().split())
        declared = self.declared(*self.HEADERS.iterdir()) - set(binding.SIGNATURES)
        self.assertEqual(declared - {"perch_tool_start"}, pinned)
        self.assertEqual({name for name in self.exported(perch_path())
                          if name.startswith("perch_")}, pinned)
