"""Generated code: that it is never stale, and its versions, names and probes. exact_small_jit
compares its trace with the oracle's."""

import itertools
import json
import os
import re
import signal
import subprocess
from pathlib import Path

from harness import (AS_NOBODY, FAST_WINDOWS, FULL, TestCase, Word, output_of, perch, perch_path,
                     program, require_root, run, sound_info, succeed)
from recorder import attached

NAMES = ("JS:*first a.js:1:2", "int A.second(int)", r"third\x1b[m")
CALLS = (300, 600, 900)


class Jit(TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.jit = program("small_jit")

    def assert_no_gaps(self, *command: Word) -> None:
        self.assertIn(" 0 gaps", succeed(*command).stderr)

    def test_every_way_of_changing_settled_code(self) -> None:
        for option, manner in (("--jit=infer", "settled"), ("--jit=barrier", "barred"),
                               ("--jit=pages", "barred"), ("--tool=mix", "settled")):
            with self.subTest(option=option):
                self.assert_no_gaps(perch_path(), "run", option, "--", self.jit, manner)

    def run_screened(self, *arguments: str, tool: str | None = None) -> tuple[str, int]:
        """Returns the output, and how many stores hit code."""
        result = succeed(perch_path(), "run", *([f"--tool={tool}"] if tool else []), "--",
                         program("screened_jit"), *arguments)
        found = re.search(r"stores that hit translated code: (\d+)", result.stderr)
        return result.stdout, int(found[1]) if found else 0

    def test_screen_catches_every_kind_of_store(self) -> None:
        output, hits = self.run_screened()
        self.assertGreater(hits, int(output))

    def test_writes_that_the_screen_cannot_see(self) -> None:
        for way in ("unseen", "native", "outside", "stack", "blocked", "boundary"):
            with self.subTest(way=way):
                self.assertGreaterEqual(self.run_screened(way)[1], 3)
        self.assertEqual(self.run_screened("request")[1], 0)

    def test_tools_count_the_same_with_the_screen(self) -> None:
        """The paths of string functions depend on where the stack is."""
        counts = [output_of("setarch", "--addr-no-randomize", perch_path(), "run", "-q",
                            f"--jit={mode}", "--tool=mix", "--", program("screened_jit"))
                  for mode in ("infer", "check")]
        self.assertEqual(counts[0], counts[1])
        self.assertGreater(self.run_screened(tool="mix")[1], 3)

    def test_threads_leave_together_when_perch_is_killed(self) -> None:
        with subprocess.Popen([program("screened_jit"), "orphans"], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, bufsize=0) as target:
            assert target.stdin and target.stdout
            with attached(target.pid, self.trace, (*FULL, "--edges")) as recorder:
                target.stdin.write(b"\n")
                self.assertEqual(target.stdout.readline(), b"running\n")
                pids = (recorder.process.pid, recorder.controller())
                for number, pid in itertools.product((signal.SIGSTOP, signal.SIGKILL), pids):
                    os.kill(pid, number)
                recorder.wait()
            target.stdin.write(b"\n")
        self.assertEqual(target.returncode, 0)

    def test_trace_of_settled_code(self) -> None:
        for options in (FULL, (*FULL, "--edges")):
            with self.subTest(options=options):
                self.record(self.jit, "settled", options=options)
                self.assertEqual(sound_info(self.trace)["gaps"], {})

    def test_without_the_right_to_a_barrier(self) -> None:
        require_root()
        self.assert_no_gaps(*AS_NOBODY, self.copy(perch_path()), "run", "--cold", "--jit=barrier",
                            "--", self.copy(self.jit), "settled")

    def test_changes_between_windows(self) -> None:
        self.record(*AS_NOBODY, self.copy(self.jit), "settled", options=FAST_WINDOWS)
        self.assertGreater(sound_info(self.trace)["windows"], 10)

    def test_data_beside_code_makes_no_new_version(self) -> None:
        self.record(self.jit, "data", 10_000)
        self.assertEqual(json.loads(perch("info", self.trace, "--json"))["code_versions"], 1)
        self.remove(self.record(self.jit, "map", "soon"))
        self.assertEqual(json.loads(perch("info", self.trace, "--json"))["code_versions"], 4)

    def remove(self, output: str) -> None:
        """The program's first line names its file."""
        Path(output.splitlines()[0]).unlink()

    def test_names_across_reuse_of_an_address(self) -> None:
        for arguments, options in ((("map", "soon"), FULL), (("map", "late"), FULL),
                                   (("dump", str(self.folder)), FULL),
                                   (("map", "soon"), (*FULL, "--edges"))):
            with self.subTest(arguments=arguments, options=options):
                self.remove(self.record(self.jit, *arguments, options=options))
                report = json.loads(perch("report", self.trace, "--json", "--top=0"))
                branches = {each["symbol"]: each["branches"] for each in report["functions"]}
                self.assertEqual([branches.get(name) for name in NAMES], list(CALLS))
                self.assertNotIn("\x1b", perch("report", self.trace, "--top=0"))

    def test_map_of_another_user_is_ignored(self) -> None:
        require_root()
        script = 'f=/tmp/perf-$$.map; touch $f; chown 1 $f; exec "$0" map soon'
        self.remove(self.record("sh", "-c", script, self.jit))
        self.assertNotIn("second", perch("report", self.trace, "--top=0"))

    def test_probes_on_functions_that_are_still_to_come(self) -> None:
        script = """u:jit:first { @first = count(); } ur:jit:A.second { @second = sum(retval); }
                    u:jit:"th*" { @third = count(); }"""
        for when in ("soon", "early"):
            output = perch("probe", "-q", "-e", script, "--", self.jit, "map", when)
            self.remove(output)
            for line in ("@first: 300", "@second: 3000", "@third: 900"):
                self.assertIn(line, output.splitlines())

    def test_bad_mode(self) -> None:
        self.assert_error(run(perch_path(), "run", "--jit=fast", "true"), "infer, check", status=2)
