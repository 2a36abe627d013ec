"""perch run -t optimize, and hot data streams. The hazards and Csmith's programs run under it too.
How much it gains is for the benchmarks."""

import json
import signal
import subprocess
from collections.abc import Sequence
from typing import Any

import procfs
from harness import (FULL, HANG_SECONDS, SLOWDOWN, TestCase, Word, background, output_of, perch,
                     perch_path, program, run, succeed)

PASSES = ("layout", "inlining", "dispatch", "loads", "tuning")


class Optimize(TestCase):
    def optimized(self, options: str, *command: Word) -> tuple[str, dict[str, Any]]:
        """The command's output, and what the optimiser says."""
        told = self.folder / "told"
        output = perch("run", "-o", told, "-t", f"optimize,json,{options}", "--", *command)
        return output, json.loads(told.read_text())

    def check_fickle(self, seconds: float, off: Sequence[str] = ()) -> None:
        """A slow machine needs longer runs, and the end may cut the last rebuild short."""
        options = ",".join(["restless", *(f"no-{name}" for name in off)])
        for factor in (1, 1, 2, 2, 4, 8, 16):
            output, told = self.optimized(options, program("fickle"),
                                          str(factor * seconds * SLOWDOWN))
            self.assertEqual(output, "done\n")
            self.assertEqual([name for name in off if told["changes"][name]], [])
            if told["rebuilds"] > 2 and all(told["changes"][name] for name in PASSES[:4]
                                            if name not in off):
                return
        self.fail(f"a pass has changed nothing: {told}")

    def test_expectations_that_fail(self) -> None:
        self.check_fickle(1)

    def test_each_pass_can_be_switched_off(self) -> None:
        for names in (PASSES[:2], PASSES[2:]):
            self.check_fickle(0.4, off=names)

    def test_real_program(self) -> None:
        command = ("sqlite3", ":memory:", """with n(i) as (values (1) union all
                   select i + 1 from n where i < 300000)
                   select sum(i * i % 7), max(hex(i)) from n""")
        output, told = self.optimized("restless", *command)
        self.assertEqual(output, output_of(*command))
        self.assertTrue(told["rebuilds"])

    def test_verdict_on_a_live_process(self) -> None:
        """Whichever it is, the process must be where the optimiser says."""
        with (background(program("fickle"), 1000) as target,
              background(perch_path(), "run", "-t", "optimize,verbose", "-p", target.pid,
                         stderr=subprocess.PIPE) as running):
            assert running.stderr
            lines: list[str] = []
            while not lines or " runs " not in lines[-1]:
                lines.append(running.stderr.readline())
                self.assertTrue(lines[-1], lines)
            self.assertRegex(lines[-2], "times the native speed|cannot tell")
            running.send_signal(signal.SIGINT)
            self.assertEqual(running.wait(HANG_SECONDS), 0)
            self.assertIsNone(target.poll())
            self.assertFalse(procfs.locks_on_perch(target.pid))

    def test_refusals(self) -> None:
        for words in (("run", "--budget", "1%"), ("run", "-t", "mix"),
                      ("record", "-o", str(self.trace), "--full")):
            self.assert_error(run(perch_path(), *words, "-t", "optimize", "true"), "by itself")
        self.assert_error(run(perch_path(), "run", "-t", "optimize,fast", "--", "true"), "fast")

    def test_short_run_says_so(self) -> None:
        self.assertIn("too short", succeed(perch_path(), "run", "-t", "optimize", "true").stderr)

    def test_streams_are_prefetched(self) -> None:
        for walks in (20_000, 100_000, 500_000):
            command = (program("chase"), 32, 1024, walks)
            output, told = self.optimized("restless", *command)
            self.assertEqual(output, output_of(*command))
            if told["changes"]["prefetch"]:
                break
        self.assertTrue(told["changes"]["prefetch"])


class Streams(TestCase):
    def test_planted_streams_are_found(self) -> None:
        lists, length, walks = 12, 100, 600
        heads = self.record(program("chase"), lists, length, walks, "heads",
                            options=(*FULL, "--references")).split()[:-1]
        streams = json.loads(perch("report", self.trace, "--streams", "--json", "--function",
                                   "walk"))["streams"]
        self.assertEqual({(each["references"][0]["data"], each["length"]) for each in streams},
                         {(head, length) for head in heads})
        self.assertEqual(sum(each["count"] for each in streams), walks)
        self.assertRegex(perch("report", self.trace, "--streams", "--function", "walk"),
                         r"100 in a row.*\n.* walk\+")

    def test_streams_of_an_earlier_program_keep_its_names(self) -> None:
        self.record("env", program("chase"), 1, 1, 1, options=(*FULL, "--references"))
        streams = json.loads(perch("report", self.trace, "--streams", "--json"))["streams"]
        modules = {reference["module"] for each in streams for reference in each["references"]}
        self.assertTrue(modules)
        self.assertNotIn("[unknown]", modules)

    def test_trace_without_references(self) -> None:
        self.record("true")
        self.assert_error(run(perch_path(), "report", self.trace, "--streams"), "--references")
