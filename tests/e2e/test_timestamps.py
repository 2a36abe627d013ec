"""record --timestamps gives a timeline of every call, and their latencies."""

import json
from collections import Counter

import paths
import recorder
from devtools import calls_in_devtools
from harness import FAST_WINDOWS, FULL, TestCase, perch, perch_path, program, run
from spinner import spinning

STAMPED = (*FULL, "--timestamps")
CLOCK_TOLERANCE = 0.01


class Timestamps(TestCase):
    def record_naps(self) -> list[int]:
        return [int(line) for line in self.record(program("tower"), 7, options=STAMPED).split()]

    def assert_naps(self, found: list[float], own: list[int]) -> None:
        """Each lies between what the program asked for and what it measured around the call."""
        self.assertEqual(len(found), len(own))
        for number, (length, most) in enumerate(zip(found, own), 1):
            self.assertGreater(length, 2e6 * number * (1 - CLOCK_TOLERANCE))
            self.assertLess(length, most * (1 + CLOCK_TOLERANCE))

    def test_devtools_reads_every_call(self) -> None:
        naps = self.record_naps()
        calls = calls_in_devtools(self.export("perfetto"))
        counts = Counter(stack[stack.index("main"):] for stack, _ in calls if "main" in stack)
        self.assertEqual(counts["main", "build", "wall"], 7)
        self.assertEqual(counts["main", "build", "wall", "brick"], 700)
        self.assert_naps([1000 * length for stack, length in calls if stack[-1] == "nap"], naps)

    def test_shortest(self) -> None:
        self.record_naps()
        events = json.loads(self.export("perfetto", "--shortest", "1ms").read_text())["traceEvents"]
        calls = [event for event in events if event["ph"] == "X"]
        self.assertEqual(sum(call["name"] == "nap" for call in calls), 10)
        self.assertGreaterEqual(min(call["dur"] for call in calls), 1000)

    def test_latencies(self) -> None:
        naps = self.record_naps()
        found = {each["name"]: each for each in
                 json.loads(perch("report", self.trace, "--latency", "--json"))["latencies"]}
        self.assertEqual([found[name]["calls"] for name in ("wall", "brick", "nap")], [7, 700, 10])
        nap = found["nap"]
        self.assertEqual(sum(calls for _, calls in nap["histogram"]), 10)
        self.assertTrue(108e6 < nap["total_ns"] < sum(naps) * (1 + CLOCK_TOLERANCE), nap)
        self.assertTrue(1.9e6 < nap["min_ns"] <= nap["p50_ns"] <= nap["p99_ns"] <= nap["max_ns"])
        self.assertTrue(9e6 < nap["p50_ns"] < 1.2 * sorted(naps)[5], nap)
        self.assertRegex(perch("report", self.trace, "--latency", "--function", "nap"),
                         r"(?s)\b10 .* nap\n.*under.*#")

    def test_path_is_the_same(self) -> None:
        def kinds(*options: str) -> list[str]:
            self.record(program("known_path"), options=options)
            return [each.kind for each in paths.joined(paths.only_thread(paths.dump(self.trace)))]

        self.assertEqual(kinds(*STAMPED), kinds(*FULL))

    def test_calls_in_windows_nest(self) -> None:
        with (spinning() as target,
              recorder.attached(target.pid, self.trace,
                                (*FAST_WINDOWS, "--timestamps")) as running):
            running.wait_for_branches({target.pid})
            running.pass_windows(5)
            running.interrupted()
        events = json.loads(self.export("perfetto", "--shortest", "2us").read_text())["traceEvents"]
        spans = sorted((event["tid"], round(1000 * event["ts"]), -round(1000 * event["dur"]))
                       for event in events if event["ph"] == "X")
        self.assertGreater(len(spans), 10)
        ends: list[tuple[int, int]] = []
        for tid, start, negated_length in spans:
            while ends and ends[-1] <= (tid, start):
                ends.pop()
            self.assertLessEqual((tid, start - negated_length), ends[-1] if ends else (tid + 1, 0))
            ends.append((tid, start - negated_length))

    def test_trace_without_them(self) -> None:
        self.record(program("dispatch"))
        for command in (["report", "--latency"], ["export", "--format=perfetto", "-o-"]):
            self.assert_error(run(perch_path(), *command, self.trace), "--timestamps")
        self.assert_error(run(perch_path(), "record", "--edges", "--timestamps", "--", "true",
                              cwd=self.folder), "--timestamps", status=2)
