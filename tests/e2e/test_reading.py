"""info, report and dump, on traces that perch has really recorded."""

import json
import os
import re
from pathlib import Path

import paths
from harness import (FULL, TestCase, background, info_and_warnings, line_of, names_in, output_of,
                     perch, perch_path, program, report, run, sound_info, symbols, wait_until)
from spinner import spinning

SOURCE = "biased.cc"
ESCAPES = "\x1b]0;x\x07\x1b[2J\r\n"
PYTHON = ("/usr/bin/python3", "-S", "-c",
          "for n in range(300): sorted(str(i ** 3 % 9973 >> i % 13) for i in range(n * 10))")


def branch_shares(trace: Path) -> dict[tuple[str, str, bool], float]:
    """The share of each way of each conditional branch."""
    branches = report(trace)["branches"]
    total = sum(branch["count"] for branch in branches)
    return {(branch["module"], branch["address"], taken): count / total for branch in branches
            for taken, count in ((True, branch["taken"]),
                                 (False, branch["count"] - branch["taken"]))}


class Reading(TestCase):
    def test_report(self) -> None:
        self.record(program("biased"))
        ranking = report(self.trace)
        hottest = ranking["functions"][0]
        self.assertEqual((hottest["name"], hottest["calls"]), ("shop::serve(unsigned int)", 1))
        self.assertEqual([(call["callee"], call["count"], call["line"])
                          for call in ranking["calls"][:2]],
                         [("shop::sell(unsigned int)", 900_000, line_of(SOURCE, "sell(2)")),
                          ("shop::refund(unsigned int)", 100_000, line_of(SOURCE, "refund(1)"))])
        (choice,) = (branch for branch in ranking["branches"]
                     if branch["count"] == 1_000_000 and branch["line"] == line_of(SOURCE, "% 10"))
        self.assertEqual(Path(choice["file"]).name, SOURCE)
        self.assertIn((choice["taken"], choice["bias"]), [(100_000, 0.1), (900_000, 0.9)])

        text = perch("report", self.trace)
        self.assertRegex(text, rf"[19]0\.0%.*shop::serve.*biased\.cc:{choice['line']}\b")
        self.assertRegex(text, r"900,?000 .*shop::serve.*shop::sell")

    def test_pauses(self) -> None:
        self.record(program("dispatch"))
        facts = json.loads(perch("info", self.trace, "--json"))
        self.assertGreater(facts["pauses"], 0)
        self.assertGreater(facts["median_pause_us"], 0)
        self.assertLessEqual(facts["median_pause_us"], facts["p99_pause_us"])
        self.assertLessEqual(facts["p99_pause_us"], facts["max_pause_us"])

    def test_one_cpu_gives_the_same_output(self) -> None:
        self.record(*PYTHON)
        one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)), perch_path())
        export = ["export", "--format=bolt", "-o-"]
        for command in (["info", "--json"], ["report", "--json"], export):
            with self.subTest(command=command[0]):
                self.assertEqual(perch(*command, self.trace),
                                 output_of(*one_cpu, *command, self.trace))

    def test_estimate_of_overlap(self) -> None:
        self.record(*PYTHON)
        self.assertEqual(json.loads(perch("info", self.trace, "--json"))["estimated_overlap"], 1)
        truth = branch_shares(self.trace)
        self.record(*PYTHON, options=(*FULL, "--burst", 100, "--skip", 200003))
        overlap = sum(min(share, truth.get(edge, 0))
                      for edge, share in branch_shares(self.trace).items())
        estimate = json.loads(perch("info", self.trace, "--json"))["estimated_overlap"]
        self.assertTrue(1 / 3 < (1 - estimate) / (1 - overlap) < 3, (estimate, overlap))

    def test_info_on_a_running_recording(self) -> None:
        def has_converged() -> bool:
            result = run(perch_path(), "info", self.trace, "--json")
            facts = json.loads(result.stdout) if result.returncode == 0 else {}
            return bool(facts.get("estimated_overlap")) and not facts["complete"]

        with spinning(program("spin")) as target:
            with background(perch_path(), "record", "-q", "--window", "5ms", "--every", "20ms",
                            "-o", self.trace, "-p", target.pid) as recorder:
                wait_until(has_converged, "an estimate")
                recorder.terminate()
                recorder.wait()
        sound_info(self.trace)

    def test_stripped_code_is_module_and_offset(self) -> None:
        stripped = self.copy(program("biased"))
        output_of("strip", stripped)
        self.record(stripped)
        serve = symbols(program("biased"))["_ZN4shop5serveEj"]
        self.assertEqual(report(self.trace)["functions"][0]["name"], f"biased+{serve.start:#x}")

    def test_trace_outlives_its_binary(self) -> None:
        executable = self.copy(program("dispatch"))
        self.record(executable)
        before = [perch(command, self.trace) for command in ("info", "report", "dump")]
        executable.unlink()
        self.assertEqual([perch(command, self.trace) for command in ("info", "report", "dump")],
                         before)
        self.assertIn("by_switch", names_in(self.trace))

    def test_dump_names_each_branch(self) -> None:
        self.record(program("dispatch"))
        path = paths.joined(paths.only_thread(paths.dump(self.trace)))
        is_even = symbols(program("dispatch"))["is_even"].start
        tail_calls = sum(b.kind == "ijump" and b.destination == is_even for b in path)
        self.assertGreater(tail_calls, 0)
        named = re.findall(r"(?m)^\s*ijump .* is_odd\+.* is_even$", perch("dump", self.trace))
        self.assertEqual(len(named), tail_calls)

    def test_escape_sequences_stay_text(self) -> None:
        hostile = self.folder / f"file{ESCAPES}"
        output_of("objcopy", f"--redefine-sym=digit_sum=symbol{ESCAPES}", program("spin"), hostile)
        with spinning(hostile, f"thr{ESCAPES}") as target:
            result = run(perch_path(), "record", *FULL, "--burst", 10, "--skip", 10000, "-d", "1s",
                         "-o", self.trace, "-p", target.pid)
        self.assertEqual(result.returncode, 0, result.stderr)
        texts = [result.stderr, *(perch(name, self.trace) for name in ("info", "report", "dump"))]
        texts += (json.dumps(json.loads(perch(name, self.trace, "--json")), ensure_ascii=False)
                  for name in ("info", "report"))
        shown = "".join(texts)
        self.assertEqual(re.findall(r"[\x00-\x09\x0b-\x1f\x7f]|\[2J\n", shown), [])
        for name in ("file", "symbol", "thr"):
            self.assertTrue(re.search(rf"{name}\S*\]0;x", shown), f"the {name} name is not shown")


class BadTraces(TestCase):
    def assert_unreadable(self, about: str) -> None:
        export = ["export", "--format", "bolt", "--module", "biased", "-o", "out"]
        for command in (["info"], ["report"], ["dump"], export):
            with self.subTest(command=command[0]):
                result = run(perch_path(), *command, self.trace, cwd=self.folder)
                self.assert_error(result, about)
                self.assertEqual(result.stdout, "")

    def whole_trace(self) -> tuple[bytes, int]:
        """Returns its bytes and the number of its branches."""
        self.record(program("biased"))
        return self.trace.read_bytes(), sound_info(self.trace)["branches"]

    def test_missing(self) -> None:
        self.assert_unreadable(self.trace.name)

    def test_foreign(self) -> None:
        for content in (b"", b"notes\n", program("biased").read_bytes()):
            self.trace.write_bytes(content)
            self.assert_unreadable("not a perch trace|empty")

    def test_cut_off_is_read_up_to_the_cut(self) -> None:
        whole, branches = self.whole_trace()
        counts = []
        for size in (len(whole) // 4, len(whole) // 2, len(whole) - 100, len(whole) - 1):
            self.trace.write_bytes(whole[:size])
            facts, warnings = info_and_warnings(self.trace)
            self.assertFalse(facts["complete"])
            self.assertIn("cut off", warnings)
            counts.append(facts["branches"])
        self.assertEqual(counts, sorted(counts))
        self.assertIn(counts[-1], range(1, branches + 1))

    def test_damage_is_reported(self) -> None:
        whole, _ = self.whole_trace()
        for offset in range(0, len(whole), len(whole) // 20):
            with self.subTest(offset=offset):
                damaged = bytearray(whole)
                damaged[offset] ^= 0x10
                self.trace.write_bytes(damaged)
                result = run(perch_path(), "report", self.trace)
                self.assertIn(result.returncode, (0, 1))
                self.assertRegex(result.stderr, "damaged|cut off|not a perch trace")
