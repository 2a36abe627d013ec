"""The built-in tools, and what perch does for any tool."""

import bisect
import re
import signal
import subprocess
from collections import Counter
from itertools import accumulate
from typing import NamedTuple

import paths
import procfs
from harness import (CHILDREN, FAST_WINDOWS, HANG_SECONDS, SOURCES, background, line_of, names_in,
                     output_of, perch, program, run, sound_info, symbols, wait_until)
from spinner import spinning
from stepping import Subject
from tooling import THREADS, ToolCase, ask, numbers_in, subject, witness


class Event(NamedTuple):
    kind: str
    pid: int
    tid: int
    number: int
    module: str


def events_in(text: str) -> list[Event]:
    return [Event(kind, int(pid), int(tid), int(number), module.rpartition("/")[2])
            for kind, pid, tid, number, module in
            re.findall(r"(?m)^event (\w+) (\d+) (\d+) (\d+) (.*)$", text)]


def without_threads(text: str) -> list[str]:
    return [line.partition(" ")[2] for line in text.splitlines()]


def rows_of_mix(text: str) -> dict[str, int]:
    return {name: int(count) for count, name in re.findall(r"(?m)^ *(\d+) +[\d.]+%  (.*)$", text)}


class BuiltIn(ToolCase):
    def test_calls(self) -> None:
        told = self.observe(subject("nest"), "calls,name=nest_*,module=subject,arguments=2").told
        self.assertEqual(without_threads(told), [
            "> nest_down(1, -5)", "  > nest_down(0, -4)", "  < nest_down = -3", "< nest_down = -2",
            "> nest_throw(1, 7)", "  > nest_throw(0, 7)",
            "> nest_tail(1, 9)", "  > nest_down(0, 9)", "  < nest_down = 10", "< nest_tail = 10"])

    def test_calls_with_arguments_on_the_stack(self) -> None:
        entry, leaving = without_threads(
            self.observe(subject("nest"), "calls,name=wide,arguments=9,times").told)
        self.assertEqual(entry, "> wide(1, 2, 3, 4, 5, 6, 7, 8, 0x100000000)")
        self.assertRegex(leaving, r"^< wide = 0x100000024 in \d+\.\d+ us$")

    def test_calls_keep_each_threads_order(self) -> None:
        by_thread: dict[str, list[str]] = {}
        told = self.observe(subject("crowd", 3000), "calls,name=leaf,arguments=1").told
        for thread, _, rest in (line.partition(" ") for line in told.splitlines()):
            by_thread.setdefault(thread, []).append(rest)
        expected = [line for number in range(3, 9001, 3)
                    for line in (f"> leaf({number})", f"< leaf = {number + 1}")]
        self.assertTrue(list(by_thread.values()) == [expected] * THREADS)

    def test_memtrace(self) -> None:
        places = symbols(program("subject_static"))
        narrow, broad = places["narrow"], places["broad"]
        reads = [("r-", 1, address) for address in reversed(narrow)]
        writes = [("-w", 8, address) for address in broad[::8]]
        both = [access for pair in zip(reads, writes) for access in pair]
        for option, expected in (("", both), (",reads", reads), (",writes", writes)):
            told = self.observe([program("subject_static"), "walk"],
                                f"memtrace,function=walk{option}").told
            rows = [line.split() for line in told.splitlines()]
            accesses = [(way, int(size), int(address, 16)) for _, _, way, size, address, _ in rows]
            self.assertEqual([access for access in accesses
                              if access[2] in narrow or access[2] in broad], expected)
            for _, pc, *_, place in rows:
                self.assertEqual(place, f"walk+{int(pc, 16) - places['walk'].start:#x}"
                                 .removesuffix("+0x0"))

    def test_mix(self) -> None:
        """The oracle's branches say which stretches of the listing ran."""
        command = [program("recursion")]
        path = paths.joined(paths.only_thread(Subject(self.folder, command).step().threads))
        descend = symbols(program("recursion"))["descend"]
        listing = output_of("objdump", "--disassemble=descend", "--no-show-raw-insn", *command)
        starts = [int(address, 16) for address in re.findall(r"(?m)^ *(\w+):\t", listing)]
        total = sum(bisect.bisect(starts, after.source) - starts.index(before.destination)
                    for before, after in zip(path, path[1:]) if after.source in descend)
        kinds = Counter(branch.kind for branch in path if branch.source in descend)

        told = self.observe(command, "mix,function=descend,top=3").told
        by_class, by_mnemonic = map(rows_of_mix, told.split("By mnemonic"))
        self.assertEqual(numbers_in(told), {"instructions": total})
        self.assertEqual([by_class[name] for name in ("conditional", "call", "return", "syscall")],
                         [kinds["taken"] + kinds["not-taken"], kinds["call"], kinds["return"], 0])
        self.assertEqual((sum(by_mnemonic.values()), len(by_mnemonic)), (total, 4))

    def test_coverage(self) -> None:
        lcov = self.folder / "lines.info"
        told = self.observe(subject("phases"), f"coverage,module=subject,lcov={lcov}").told
        rows = {name: (share, ran, lines) for share, ran, lines, name in
                re.findall(r"(?m)^ *\d+ +(\d+)% +(\d+)/(\d+)  (\S+)$", told)}
        self.assertEqual(rows["leaf"], ("100", rows["leaf"][2], rows["leaf"][2]))
        self.assertLess(int(rows["outer"][1]), int(rows["outer"][2]))
        self.assertNotIn("deposit", rows)
        self.assertNotIn("libc", told)

        (record,) = (text for text in lcov.read_text().split("SF:") if "/subject.c\n" in text)
        counts = {int(line): int(count) for line, count in re.findall(r"DA:(\d+),(\d+)", record)}
        self.assertEqual([counts[line_of("subject.c", text)] for text in
                          ("fetch_add(&leaves", "in the loop", '"never"', "*balance += amount")],
                         [14, 10, 0, 0])
        self.assertRegex(self.observe(subject("phases"), "coverage,module=subject,all").told,
                         r"(?m)^ +0 +0% +0/\d+  deposit$")

    def test_syscalls(self) -> None:
        command = subject("files", "new\033", "no/such")
        lines = without_threads(self.observe(command, "syscalls").told)
        self.assertIn('openat(-100, "new\\x1b", 0x42, 0600) = 3', lines)
        self.assertIn('openat(-100, "no/such", 0x42, 0600) = -ENOENT', lines)
        self.assertEqual(lines[-1], "exit_group(0) = ?")

        opens = [line for line in lines if line.startswith("openat(")]
        summary = self.observe(command, "syscalls,summary,name=open*").told.splitlines()
        self.assertEqual([(int(calls), int(errors), name) for calls, errors, _, name in
                          map(str.split, summary[1:])],
                         [(len(opens), sum("= -E" in line for line in opens), "openat")])

    def test_branches(self) -> None:
        command = [program("dispatch")]
        recorded = Subject(self.folder, command).record()
        self.observe(command, f"branches,output={self.trace},times")
        paths.require_same(paths.joined(paths.only_thread(recorded.threads)),
                           paths.joined(paths.only_thread(paths.dump(self.trace))))
        self.assertIn("Time from call to return", perch("report", self.trace, "--latency"))

    def test_branches_beneath_a_function(self) -> None:
        for option, expected in (("", {"wide", "nest_down"}), (",slower-than=500ms", {"wide"})):
            self.observe(subject("latencies"), f"branches,output={self.trace},in=slow{option}")
            self.assertEqual(names_in(self.trace) & {"wide", "nest_down", "leaf"}, expected)

    def test_bad_options(self) -> None:
        for tool, about in (("calls,arguments=13", "from 0 to 12"), ("calls,name", "needs a value"),
                            ("calls,name=absent", "no function 'absent'"),
                            ("mix,module=absent", "module 'absent'"),
                            ("memtrace,reads=1", "takes no value"),
                            ("syscalls,name=absent", "no system call"),
                            ("coverage,lcov=/nowhere/a", "cannot write"),
                            ("branches,in=f,slower-than=5", "bad duration"),
                            ("branches,slower-than=5ms", "in=FUNCTION")):
            with self.subTest(tool=tool):
                self.assert_error(run(*self.command_line(tool), "--", *subject("bank"),
                                      cwd=self.folder), about)


class AnyTool(ToolCase):
    def test_options(self) -> None:
        for option, told in (("echo=a=b c", "echo 'a=b c'\n"), ("echo", "echo ''\n")):
            self.assertEqual(self.observe(subject("bank"), witness(option)).told, told)
        for tool, about in ((witness("ecoh=1"), "ecoh"), ("absent", "absent"),
                            ("./absent.so", "absent.so"), (f"{SOURCES}/subject.c", "subject.c"),
                            (str(program("libdoubling.so")), "perch_tool_start")):
            with self.subTest(tool=tool):
                result = run(*self.command_line(tool), "--", *subject("bank"))
                self.assert_error(result, about, result.returncode or 1)
                self.assertEqual(result.stdout, "")

    def test_output_is_standard_by_default(self) -> None:
        self.assertEqual(perch("run", "-t", witness("wrap=leaf"), "--", *subject("phases")),
                         "successors: 14\n")

    def test_probes_are_exact_patched_and_in_the_cache(self) -> None:
        for others in ((), (program("count_blocks.so"),)):
            with self.subTest(others=others):
                outcome = self.observe(subject("crowd", 20000), witness("count=leaf", "wrap=leaf"),
                                       *others)
                self.assertEqual(outcome.warnings, "")
                counted = outcome.counted
                calls = THREADS * 20000
                self.assertEqual([counted[name] for name in
                                  ("entries", "returns", "successors", "once", "small")],
                                 [calls, calls, calls, 1, THREADS * 3])

    def test_probes_are_exact_in_a_storm_of_signals(self) -> None:
        for others in ((), (program("count_blocks.so"),)):
            with self.subTest(others=others):
                outcome = self.observe(subject("storm"), witness("count=leaf", "wrap=leaf"),
                                       *others)
                self.assertEqual([outcome.counted[name] for name in
                                  ("entries", "returns", "successors")],
                                 [outcome.known["leaves"]] * 3)

    def test_blocks_are_exact_in_a_storm_of_signals(self) -> None:
        counted = self.observe(subject("storm"), program("count_blocks.so"), witness("syscalls"),
                               f"branches,output={self.trace}").counted
        self.assertEqual(counted["blocks"],
                         sound_info(self.trace)["branches"] + counted["syscalls"])

    def test_operations(self) -> None:
        tool = f"{program('meddler.so')},measure={line_of('subject.c', 'fetch_add(&leaves')}"
        arguments = [number for turn in range(1, 5) for number in (turn, *range(turn))]
        outcome = self.observe(subject("phases"), tool)
        self.assertEqual(outcome.counted, {"sum": sum(arguments), "last": arguments[-1],
                                           "sums": sum(accumulate(arguments)), "calls": 10,
                                           "line": len(arguments)})
        self.assertIn(f"ELF {program('subject')} phases\n", outcome.told)
        self.assertEqual(self.observe(subject("crowd", 1000), tool).counted["sums"],
                         THREADS * sum(accumulate(range(3, 3001, 3))))

    def test_changing_registers_course_and_system_calls(self) -> None:
        for option, balance, status in (("assign", 150, 0), ("jump", 100, 0), ("status", 107, 9)):
            result = run(*self.command_line(f"{program('meddler.so')},{option}"), "--",
                         *subject("bank"))
            self.assertEqual((numbers_in(result.stdout), result.returncode, result.stderr),
                             ({"balance": balance}, status, ""))

    def test_composed_tools_tell_what_each_does_alone(self) -> None:
        tools = ("calls,name=outer,arguments=1", "mix,module=subject", "coverage,module=subject",
                 "syscalls,name=exit_group", witness("count=leaf"), program("wrap_malloc.so"))

        def lines(*chosen: str) -> Counter[str]:
            told = self.observe(subject("phases"), *chosen).told
            return Counter(re.sub(r"(?m)^\d+ |(?<=< outer) = .*", "", told).splitlines())

        self.assertEqual(lines(*map(str, tools)),
                         sum((lines(str(tool)) for tool in tools), Counter[str]()))

    def test_every_event(self) -> None:
        outcome = self.observe(subject("life"), witness("events", "count=leaf"), options=CHILDREN)
        parent, child = outcome.known["parent"], outcome.known["child"]
        events = events_in(outcome.told)

        def story(pid: int, *kinds: str) -> list[str]:
            return [event.kind for event in events if event.pid == pid and event.kind in kinds]

        self.assertEqual(story(child, "attach", "exec", "detach"),
                         ["attach", "exec", "detach", "attach", "detach"])
        self.assertEqual([(event.kind, event.pid) for event in events
                          if event.module == "libdoubling.so"],
                         [("load", parent), ("unload", parent)])
        self.assertEqual([event.kind for event in events
                          if event.pid == parent and event.tid not in (0, parent)],
                         ["start", "finish"])
        self.assertIn(Event("signal", parent, parent, signal.SIGUSR1, "-"), events)
        self.assertEqual([(event.pid, event.number) for event in events if event.kind == "fork"],
                         [(parent, child)])
        kinds = Counter(event.kind for event in events)
        self.assertEqual([kinds[kind] for kind in ("start", "attach", "open", "end")],
                         [kinds["finish"], kinds["detach"], kinds["close"], 1])
        self.assertEqual(events[-1].kind, "end")
        self.assertEqual(outcome.counted["entries"], 1 + 2 * 14)

    def test_children_are_left_out_unless_asked_for(self) -> None:
        self.assertEqual(self.observe(subject("life"), witness("count=leaf")).counted["entries"], 1)

    def test_attached(self) -> None:
        for others in ((), (program("count_blocks.so"),)):
            with self.subTest(others=others):
                with self.attached("count=leaf", *others) as target:
                    calls = ask(target, 5000)
                self.assertEqual(numbers_in(self.told())["returns"], calls)

    def test_windows_and_budget(self) -> None:
        """A thread may leave between an operation and its branch; else both count the same."""
        for options in (FAST_WINDOWS, ("--budget", "50%")):
            with self.subTest(options=options):
                with self.attached("branches", f"branches,output={self.trace}",
                                   options=(*options, "--no-bursts"), command=[program("spin")]):
                    wait_until(lambda: self.told().count("event close") >= 4, "windows passed")
                facts = sound_info(self.trace)
                windows = [(event.kind, event.number) for event in events_in(self.told())
                           if event.kind in ("open", "close")]
                self.assertEqual(windows, [(kind, number + 1) for number in range(facts["windows"])
                                           for kind in ("open", "close")])
                self.assertGreater(facts["branches"], 0)
                self.assertAlmostEqual(numbers_in(self.told())["branches"], facts["branches"],
                                       delta=2 * facts["windows"])

    def test_bursts(self) -> None:
        counted = self.observe([program("dispatch")], witness("branches"),
                               f"branches,output={self.trace}",
                               options=("--burst", 10, "--skip", 90)).counted
        sampled = sound_info(self.trace)["branches"]
        bursts = len(paths.only_thread(paths.dump(self.trace)))
        self.assertAlmostEqual(counted["branches"], sampled, delta=bursts)
        self.record(program("dispatch"))
        self.assertAlmostEqual(sampled / sound_info(self.trace)["branches"], 0.1, delta=0.03)

    def test_timer_and_stop(self) -> None:
        with spinning() as target:
            self.assertEqual(perch("run", "-t", witness("ticks"), "-p", target.pid),
                             "tick 1\ntick 2\ntick 3\n")


class BadTools(ToolCase):
    def assert_survives(self, misdeed: str, about: str) -> None:
        """perch fails, and the target goes on as it was."""
        with self.subTest(misdeed=misdeed), spinning(*subject("serve")) as target:
            code = procfs.code(target.pid)
            self.output.unlink(missing_ok=True)
            with background(*self.command_line(witness("events"),
                                               f"{program('culprit.so')},{misdeed}"),
                            "-p", target.pid, stderr=subprocess.PIPE) as running:
                wait_until(lambda: "event open" in self.told() or running.poll() is not None,
                           "perch attached")
                self.assertEqual(ask(target, 100), THREADS * 100)
                _, complaint = running.communicate(timeout=HANG_SECONDS)
            self.assert_error(subprocess.CompletedProcess("", running.returncode, "", complaint),
                              about)
            self.assertEqual(ask(target, 100), THREADS * 200)
            procfs.require_no_trace_of_perch(target.pid)
            self.assertTrue(procfs.code(target.pid) == code)

    def test_crashes(self) -> None:
        self.assert_survives("crashes", "segmentation fault")
        self.assert_survives("aborts", "abort")
        self.assert_survives("exits", "exited")

    def test_death_during_a_diversion(self) -> None:
        with spinning(*subject("serve")) as target:
            with background(*self.command_line(f"{program('culprit.so')},dies_in_copy"),
                            "-p", target.pid) as running:
                wait_until(lambda: ask(target, 1) and running.poll() is not None, "perch has died")
            wait_until(lambda: not procfs.is_traced(target.pid), "the target is on its own")
            self.assertTrue(ask(target, 1))
            perch("clean", "-p", target.pid)
            procfs.require_no_trace_of_perch(target.pid)

    def test_misuse(self) -> None:
        self.assert_survives("gives_up", "no luck with leaf\n.*try another")
        self.assert_survives("removes_branch", "perch_remove|branch")
        self.assert_survives("invents_counter", "counter")
        self.assert_survives("invents_register", "register")
        self.assert_survives("comes_from_the_future", "later|newer")

    def test_handlers_that_are_cut_short(self) -> None:
        self.assert_survives("faults", "fault")
        self.assert_survives("loops", "second|too long")

    def test_handlers_that_are_refused(self) -> None:
        self.assert_survives("uses_global", "global")
        self.assert_survives("uses_libc", "getpid")
        self.assert_survives("uses_vectors", "vector|floating")
