"""Each format's real consumer reads it. Most take a useless profile too, so counts are checked.

test_bolt.py has BOLT, and test_timestamps.py the timeline. drcov has no packaged consumer.
"""

import json
import os
import re
import struct
from pathlib import Path

import paths
from harness import (FULL, TestCase, Word, folded, line_of, output_of, perch, perch_path, program,
                     run, succeed, symbols)

BIASED = "biased.cc"
SERVE, SELL, REFUND = "_ZN4shop5serveEj", "_ZN4shop4sellEj", "_ZN4shop6refundEj"
CLANG = ("-gline-tables-only", "-fdebug-info-for-profiling")
LINKINGS = (("-fPIE", "-pie"), ("-fno-PIE", "-no-pie"))
FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
FORMATS = ("bolt", "llvm", "gcc", "lcov", "pprof", "folded", "callgrind", "drcov")


def callgrind_costs(path: Path, *options: str) -> dict[str, int]:
    listing = output_of("callgrind_annotate", "--auto=no", "--threshold=100", *options, path)
    return {name: int(cost.replace(",", ""))
            for cost, name in re.findall(r"(?m)^ *([\d,]+) \(.*%\)  \S*:(shop::\w+)", listing)}


def pprof(path: Path, *options: Word) -> dict[str, tuple[int, int]]:
    """Maps functions to their flat and cumulative values."""
    listing = output_of("go", "tool", "pprof", "-top", "-nodefraction=0", *options, path,
                        env=os.environ | {"HOME": str(path.parent)})
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name
            in re.findall(r"(?m)^ *(\d+) +\S+% +\S+% +(\d+) +\S+%  (.*)$", listing)}


class AutoFdo(TestCase):
    def profgen(self, executable: Path, *options: str) -> Path:
        profile = self.folder / "profile"
        output_of("llvm-profgen-19", f"--binary={executable}", "--use-offset=0", *options,
                  f"--unsymbolized-profile={self.export('llvm', '--module', executable)}",
                  f"--output={profile}")
        return profile

    def test_clang(self) -> None:
        for linking, mode in zip(LINKINGS, ((), ("--edges",))):
            with self.subTest(linking=linking, mode=mode):
                executable = self.build(BIASED, *CLANG, *linking, compiler="clang++-19")
                self.record(executable, options=(*FULL, *mode))
                text = self.profgen(executable, "--format=text").read_text()
                self.assertRegex(text, rf"(?m)^ [\d.]+: 900000 {SELL}:900000$")
                self.assertRegex(text, rf"(?m)^ [\d.]+: 100000 {REFUND}:100000$")
                ir = self.build(BIASED, *CLANG, "-S", "-emit-llvm", "-w", compiler="clang++-19",
                                *[f"-fprofile-sample-use={self.profgen(executable)}"])
                self.assertRegex(ir.read_text(), r'"branch_weights", i32 100001, i32 900001')

    def test_clang_on_a_shared_object(self) -> None:
        library = self.build(BIASED, *CLANG, "-shared", "-fPIC", "-Wl,-Bsymbolic",
                             "-fno-semantic-interposition", compiler="clang++-19")
        output_of("cc", library, "-o", self.folder / "shell")
        self.record(self.folder / "shell")
        self.assertIn(f"{SELL}:900000", self.profgen(library, "--format=text").read_text())

    def test_gcc(self) -> None:
        profile = self.folder / "profile.afdo"
        for linking in LINKINGS:
            with self.subTest(linking=linking):
                executable = self.build(BIASED, "-gdwarf-4", *linking)
                self.record(executable)
                output_of("create_gcov", f"--binary={executable}", "--profiler=text",
                          f"--profile={self.export('gcc')}", f"--gcov={profile}", "-gcov_version=2")
                listing = output_of("dump_gcov", "-gcov_version=2", profile)
                self.assertRegex(listing, rf"{SELL} total:\d+ head:900000")
                self.assertRegex(listing, rf"{REFUND} total:\d+ head:100000")
                perch("repair-afdo", profile)
                repaired = profile.read_bytes()
                perch("repair-afdo", profile)
                self.assertEqual(profile.read_bytes(), repaired)
                assembly = self.build(BIASED, "-g", "-S", f"-fauto-profile={profile}").read_text()
                sections = re.findall(r"(?m)^\s*\.(?:section\s+\.)?(text[.\w]*)",
                                      assembly[:assembly.index(f"{SELL}:")])
                self.assertEqual(sections[-1], "text.hot")

    def test_what_would_be_empty_is_refused(self) -> None:
        self.record(self.build(BIASED))
        for form in ("llvm", "gcc", "lcov"):
            self.assert_error(run(perch_path(), "export", self.trace, "--format", form, "-o-"),
                              "empty.* line")
        self.assert_error(run(perch_path(), "repair-afdo", self.trace), "no profile")


class Viewers(TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.record(program("biased"))

    def valgrinds_costs(self) -> dict[str, int]:
        path = self.folder / "valgrind.out"
        output_of("valgrind", "--tool=callgrind", f"--callgrind-out-file={path}", program("biased"))
        costs = callgrind_costs(path)
        self.assertEqual(set(costs), {"shop::serve", "shop::sell", "shop::refund"})
        return costs

    def test_instructions_are_valgrinds_in_each_viewer(self) -> None:
        costs = self.valgrinds_costs()
        whole = sum(costs.values())

        export = self.export("callgrind")
        self.assertEqual(callgrind_costs(export), costs)
        self.assertEqual(callgrind_costs(export, "--inclusive=yes")["shop::serve"], whole)
        self.assertRegex(output_of("callgrind_annotate", "--tree=calling", export),
                         r"shop::sell\(unsigned int\) \(900,000x\)")

        top = pprof(self.export("pprof"))
        self.assertEqual({name: top[name][0] for name in costs}, costs)
        self.assertEqual(top["shop::serve"][1], whole)
        self.assertEqual(pprof(self.export("pprof"), "-sample_index=calls")["shop::sell"][0],
                         900_000)

        picture = output_of("perl", FLAMEGRAPH, self.export("folded"))
        self.assertIn(f"<title>shop::refund ({costs['shop::refund']:,} samples", picture)
        self.assertIn(f"<title>shop::serve ({whole:,} samples", picture)

    def test_lcov(self) -> None:
        self.record(program("tower"), 7)
        export = self.export("lcov")
        succeed("genhtml", "--branch-coverage", "-o", self.folder / "pages", export)
        (page,) = (path.read_text() for path in self.folder.glob("pages/**/tower.c.gcov.html"))
        shown = {int(line): int(count) for line, count in
                 re.findall(r'<a name="(\d+)">.*"line(?:No)?Cov"> *(\d+) :', page)}
        self.assertEqual(shown[line_of("tower.c", "brick(number);")], 700)
        self.assertEqual(shown[line_of("tower.c", "nap(2 * i);")], 10)
        self.assertEqual(shown[line_of("tower.c", "qsort(")], 0)
        self.assertRegex(succeed("lcov", "--rc", "lcov_branch_coverage=1", "--summary",
                                 export).stdout,
                         r"\(5 of 1\d functions\)\s+branches.*\([1-9]\d* of")

    def test_drcov_has_the_branches_that_ran(self) -> None:
        self.record(program("dispatch"))
        header, _, table = self.export("drcov").read_bytes().partition(b" bbs\n")
        bases = {int(index): int(base, 16)
                 for index, base in re.findall(rb"(?m)^(\d+), (0x\w+), ", header)}
        self.assertEqual(len(table), 8 * int(header.split()[-1]))
        covered = {bases[module] + start + offset
                   for start, size, module in struct.iter_unpack("<IHH", table)
                   for offset in range(size)}
        path = paths.joined(paths.only_thread(paths.dump(self.trace)))
        self.assertLessEqual({branch.source for branch in path}, covered)
        self.assertNotIn(symbols(program("dispatch"))["abort"].start, covered)

    def test_sampled_counts_are_scaled_and_marked(self) -> None:
        self.record(program("biased"), options=(*FULL, "--burst", 101, "--skip", 907))
        result = succeed(perch_path(), "export", self.trace, "--format=pprof", "-o",
                         self.folder / "scaled")
        self.assertIn("estimates", result.stderr)
        self.assertIn("estimates",
                      output_of("go", "tool", "pprof", "-comments", self.folder / "scaled"))
        calls = [pprof(path, "-sample_index=calls")["shop::sell"][0]
                 for path in (self.folder / "scaled", self.export("pprof", "--unscaled"))]
        self.assertAlmostEqual(calls[0], 900_000, delta=45_000)
        scale = json.loads(perch("info", self.trace, "--json"))["scale"]
        self.assertAlmostEqual(calls[0] / calls[1], scale, delta=0.01)

    def test_another_build_is_refused(self) -> None:
        other = self.build(BIASED, "-g", "-O1")
        for form in FORMATS:
            with self.subTest(format=form):
                output = self.folder / "output"
                self.assert_error(run(perch_path(), "export", self.trace, "--format", form,
                                      "--module", other, "-o", output), "build")
                self.assertFalse(output.exists())

    def test_empty_profile_keeps_the_old_file(self) -> None:
        output = self.folder / "output"
        output.write_text("old")
        for form in FORMATS:
            with self.subTest(format=form):
                self.assert_error(run(perch_path(), "export", self.trace, "--format", form,
                                      "--from", "1h", "-o", output), "empty")
                self.assertEqual(output.read_text(), "old")

    def test_edges_give_the_same_instructions(self) -> None:
        def own() -> dict[str, int]:
            return {stack[-1]: count for stack, count in folded(self.trace).items()
                    if stack[-1].startswith("shop::")}

        from_paths = own()
        self.record(program("biased"), options=(*FULL, "--edges"))
        self.assertEqual(own(), from_paths)
        self.assertEqual(len(from_paths), 3)
