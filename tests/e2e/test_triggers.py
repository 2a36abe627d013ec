"""record --in and --slower-than."""

import json
from collections import Counter
from typing import Any

from harness import TestCase, Word, perch, perch_path, program, report, run, sound_info, succeed


class Triggers(TestCase):
    def summary(self, *arguments: Word) -> str:
        return succeed(perch_path(), "record", "-o", self.trace, *arguments).stderr

    def latencies(self) -> dict[str, Any]:
        shown = json.loads(perch("report", self.trace, "--latency", "--json"))
        return {each["name"]: each for each in shown["latencies"]}

    def branches(self) -> Counter[str]:
        return Counter({each["name"]: each["branches"] for each in report(self.trace)["functions"]})

    def test_only_what_is_beneath(self) -> None:
        self.record(program("tower"), 7)
        whole = self.branches()
        self.assertIn("calls recorded: 7", self.summary("--in", "wall", "--", program("tower"), 7))
        self.assertEqual(+self.branches(), {"brick": whole["brick"], "wall": whole["wall"] - 7})
        self.assertEqual(sound_info(self.trace)["lost"], 0)

    def test_threads_and_tail_calls(self) -> None:
        result = succeed(perch_path(), "record", "-o", self.trace, "--in", "tail", "--",
                         program("probed"), 3, 5000)
        self.assertIn("calls recorded: 15000", result.stderr)
        self.assertEqual(+self.branches(), {"tail": 15000})

    def test_slow_calls_are_kept(self) -> None:
        """The naps take 2 to 20 ms, and on a busy machine any may take longer."""
        result = succeed("env", "LD_BIND_NOW=1", perch_path(), "record", "-o", self.trace,
                         "--in", "nap", "--slower-than", "15ms", "--", program("tower"), 3)
        most = sum(int(time) > 15_000_000 for time in result.stdout.split())
        kept = self.latencies()["nanosleep"]["calls"]
        self.assertIn(f"calls kept: {kept} of 10", result.stderr)
        self.assertTrue(3 <= kept <= most, (kept, most))

    def test_fast_calls_leave_nothing(self) -> None:
        summary = self.summary("--in", "wall", "--slower-than", "1m", "--", program("tower"), 500)
        self.assertIn("calls kept: 0 of 500", summary)
        self.assertEqual(sound_info(self.trace)["branches"], 0)

    def test_unknown_function(self) -> None:
        self.assertIn("no function is called 'unicorn'",
                      self.summary("--in", "unicorn", "--", program("tower"), 1))

    def test_misuse(self) -> None:
        for options in (["--slower-than", "1ms"], ["--in", "f", "--edges"],
                        ["--in", "f", "--burst", "1", "--skip", "1"]):
            self.assert_error(run(perch_path(), "record", *options, "--", "true"), "--in", status=2)
