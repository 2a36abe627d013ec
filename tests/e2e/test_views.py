"""Hot paths, filters, merge and diff."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from harness import (FULL, TestCase, Word, edges_in, folded, perch, perch_path, program, report,
                     run, sound_info)


def answer(*arguments: Word) -> Any:
    return json.loads(perch(*arguments, "--json"))


def calls_of(trace: Path, *options: Word) -> dict[str, int]:
    return {each["name"]: each["calls"] for each in answer("report", trace, *options)["functions"]}


class Paths(TestCase):
    def test_hottest_path_crosses_a_call(self) -> None:
        self.record(program("biased"))
        first, second = answer("report", self.trace, "--paths", "--top", 2)["paths"]
        returns = [{step["function"].split("(")[0] for step in path["branches"]
                    if step["kind"] == "return"} for path in (first, second)]
        self.assertEqual(returns[0], {"shop::sell"})
        self.assertIn("shop::refund", returns[1])
        self.assertGreaterEqual(first["count"], 799_999)
        self.assertAlmostEqual(second["count"], 100_000, delta=1)

    def test_edges_have_none(self) -> None:
        self.record(program("biased"), options=(*FULL, "--edges"))
        self.assert_error(run(perch_path(), "report", self.trace, "--paths"), "--edges")


class Filters(TestCase):
    def branches(self, *options: Word) -> int:
        """All the commands that count must agree."""
        count: int = answer("info", self.trace, *options)["branches"]
        self.assertEqual(answer("report", self.trace, *options)["total_branches"], count)
        lines = perch("dump", self.trace, "--raw", *options).splitlines()
        self.assertEqual(sum(line.split()[0] not in ("thread", "start", "end") for line in lines),
                         count)
        if count:
            perch("merge", self.trace, "-o", self.folder / "part", *options)
            self.assertEqual(sound_info(self.folder / "part")["branches"], count)
            self.assertEqual(answer("diff", self.trace, self.trace, *options)["branches_after"],
                             count)
        return count

    def test_module_and_function(self) -> None:
        self.record(program("tower"), 7)
        for module in answer("info", self.trace)["modules"]:
            self.assertEqual(self.branches("--module", Path(module["path"]).name),
                             module["branches"])
        own = {each["name"]: each["branches"] for each in report(self.trace)["functions"]}
        self.assertEqual(self.branches("--function", "wall"), own["wall"])
        self.assertEqual(self.branches("--function", "w?ll", "--function", "brick"),
                         own["wall"] + own["brick"])
        self.assertEqual({stack[-1] for stack in folded(self.trace, "--function", "wall")},
                         {"wall", "brick", "mix"})

    def test_thread(self) -> None:
        self.record(program("threads"))
        thread = answer("info", self.trace)["thread_list"][1]
        self.assertEqual(answer("report", self.trace, "--thread", thread["tid"])["total_branches"],
                         thread["branches"])

    def test_times_split_a_trace(self) -> None:
        self.record(program("tower"), 300, options=(*FULL, "--timestamps"))
        events = json.loads(self.export("perfetto").read_text())["traceEvents"]
        middle = [f"{round(event['ts'] + event['dur'] / 2)}us" for event in events
                  if event["name"] == "nap"][3]
        parts = [self.branches(option, middle) for option in ("--to", "--from")]
        self.assertEqual(sum(parts), self.branches())
        self.assertGreater(parts[0], parts[1])
        self.assertGreater(parts[1], 0)
        naps = [answer("report", self.trace, "--latency", "--function", "nap", option, middle)
                for option in ("--to", "--from")]
        self.assertEqual([each["latencies"][0]["calls"] for each in naps], [4, 6])
        self.assertEqual(self.branches("--from", "-1h"), self.branches())
        self.assertEqual(self.branches("--to", "2001-01-01"), 0)

    def test_what_names_nothing(self) -> None:
        self.record(program("dispatch"))
        for option in ("--module", "--function", "--thread"):
            for command in ("info", "report", "dump"):
                self.assert_error(run(perch_path(), command, self.trace, option, "unicorn"),
                                  "unicorn")
        self.assert_error(run(perch_path(), "report", "--from", "noon"), "noon", status=2)


class Sums(TestCase):
    def recorded(self, name: str, *command: Word, edges: bool = False) -> Path:
        self.record(*command, options=(*FULL, *["--edges"] * edges))
        return self.trace.rename(self.folder / name)

    def test_merge_adds_up_by_build(self) -> None:
        parts = [self.recorded("few", program("tower"), 3),
                 self.recorded("many", self.copy(program("tower")), 40, edges=True)]
        perch("merge", *parts, "-o", self.trace)
        self.assertEqual(edges_in(self.trace), sum(map(edges_in, parts), Counter()))
        self.assertEqual(calls_of(self.trace)["brick"], 4300)
        perch("merge", self.trace, parts[0], "-o", self.folder / "again")
        self.assertEqual(calls_of(self.folder / "again")["brick"], 4600)
        self.assertEqual(answer("info", self.folder / "again")["recordings"], 3)

    def test_merge_keeps_builds_apart(self) -> None:
        other = self.build("tower.c", "-O1")
        parts = [self.recorded("one", program("tower"), 3), self.recorded("other", other, 5)]
        perch("merge", *parts, "-o", self.trace)
        self.assertEqual(edges_in(self.trace, "--module", other), edges_in(parts[1]))
        self.assertEqual(answer("diff", *parts)["rebuilt"], ["tower"])

    def test_builds_with_no_id_stay_apart(self) -> None:
        parts = [self.recorded(level, self.build("tower.c", level, "-Wl,--build-id=none"), 3)
                 for level in ("-O1", "-Os")]
        perch("merge", *parts, "-o", self.trace)
        self.assertEqual(edges_in(self.trace, "--module", self.folder / "tower"),
                         edges_in(parts[1]))
        self.assertEqual(answer("diff", *parts)["rebuilt"], ["tower"])

    def test_each_part_keeps_its_scale(self) -> None:
        def estimates(trace: Path) -> Counter[str]:
            counts = Counter[str]()
            for line in perch("export", trace, "--format=folded", "-o-").splitlines():
                counts[line.split()[0]] += int(line.split()[1])
            return counts

        exact = self.recorded("exact", program("dispatch"))
        self.record(program("biased"), options=(*FULL, "--burst", 100, "--skip", 900))
        perch("merge", exact, self.trace, "-o", self.folder / "sum")
        perch("merge", self.folder / "sum", exact, "-o", self.folder / "again")
        self.assertEqual(estimates(self.folder / "again"),
                         estimates(exact) + estimates(exact) + estimates(self.trace))

    def test_filter_may_match_in_only_one(self) -> None:
        parts = [self.recorded("one", program("tower"), 3),
                 self.recorded("other", program("biased"))]
        names = ("--function", "brick", "--function", "shop::sell")
        perch("merge", *parts, *names, "-o", self.trace)
        self.assertLessEqual({"brick", "shop::sell(unsigned int)"}, set(calls_of(self.trace)))
        self.assert_error(run(perch_path(), "merge", *parts, *names, "--function", "unicorn", "-o",
                              self.trace), "unicorn")

    def test_merge_never_overwrites_its_input(self) -> None:
        part = self.recorded("part", program("dispatch"))
        self.assert_error(run(perch_path(), "merge", part, "-o", part), "part", status=2)
        sound_info(part)

    def test_diff(self) -> None:
        traces = [self.recorded("few", program("tower"), 1),
                  self.recorded("many", program("tower"), 90)]
        self.assertAlmostEqual(answer("diff", traces[0], traces[0])["overlap"], 1)
        self.assertEqual(answer("diff", *traces)["functions"][0]["name"], "brick")

        shares = []
        for trace in traces:
            counts = Counter(re.findall(r"(?m)^  (\S+) +\w+ (\S+) -> \w+ (\S+)$",
                                        perch("dump", trace, "--module", "tower")))
            shares.append({edge: count / counts.total() for edge, count in counts.items()})
        overlap = sum(min(share, shares[1].get(edge, 0)) for edge, share in shares[0].items())
        self.assertAlmostEqual(answer("diff", *traces, "--module", "tower")["overlap"], overlap, 5)
