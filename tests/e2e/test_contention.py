"""The tool `sharing` tells true from false sharing, counts it, and says where it is."""

import json
from typing import Any

import procfs
from harness import FAST_WINDOWS, SLOWDOWN, TestCase, Word, background, perch, program, wait_until

ROUNDS = 1000

# The verdict, the variable, and how many misses there are in a round.
CASES = {
    "neighbouring_counters": ("false", "counters", 2),
    "neighbouring_bytes": ("false", "flags", 2),
    "neighbouring_atomics": ("false", "atomics", 2),
    "members_of_a_block": ("false", None, 2),
    "neighbouring_blocks": ("false", None, 2),
    "setting_beside_counter": ("false", "service", 1),
    "one_counter": ("true", "atomics", 2),
    "one_lock": ("true", "locks", 2),
    "message": ("true", "counters", 1),
    "message_after_header": ("true", "counters", 1),
}


def contended(*arguments: Word) -> list[dict[str, Any]]:
    lines: list[dict[str, Any]] = json.loads(
        perch("run", "-t", "sharing", "--json", *arguments))["lines"]
    return lines


def lines_of(case: str, *variant: str) -> list[dict[str, Any]]:
    return contended("--", program("contenders"), case, ROUNDS, *variant)


class Contention(TestCase):
    def test_known_cases(self) -> None:
        for case, (verdict, variable, misses) in CASES.items():
            with self.subTest(case=case):
                (line,) = lines_of(case)
                self.assertEqual(line["sharing"], verdict)
                self.assertEqual({each["variable"] for each in line["objects"]}, {variable})
                self.assertEqual(len(line["threads"]), 2)
                self.assertAlmostEqual(line["misses"][verdict], misses * ROUNDS, delta=10)
                self.assertAlmostEqual(sum(line["invalidations"].values()), misses * ROUNDS,
                                       delta=10)
                self.assertEqual(lines_of(case, "padded"), [])

    def test_readers_do_not_contend(self) -> None:
        self.assertEqual(lines_of("only_readers"), [])

    def test_names_the_site_the_bytes_and_the_code(self) -> None:
        told = perch("run", "-t", "sharing", "--", program("contenders"), "members_of_a_block",
                     ROUNDS)
        code = r"members_of_a_block \(contenders\.c:\d+\)"
        self.assertRegex(told, r"(?s)^1\. false sharing.*block of 128 bytes.*by allocate \(contend"
                         rf".*writes bytes 0-7\n.*writes bytes 8-15\n.*{code} costs {code}.*advice")

    def test_windows_on_a_running_process(self) -> None:
        with background(program("contenders"), "neighbouring_counters", 10**12) as target:
            wait_until(lambda: len(procfs.tasks(target.pid)) == 2, "it has its threads")
            (line,) = contended("-p", target.pid, *FAST_WINDOWS, "-d", f"{SLOWDOWN}s")
            procfs.require_no_trace_of_perch(target.pid)
            self.assertIsNone(target.poll())
        self.assertEqual((line["sharing"], line["objects"][0]["variable"]), ("false", "counters"))
