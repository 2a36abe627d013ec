"""BOLT takes an exported profile. It exits 0 on a useless one too, so the counts are checked."""

import platform
import re
from collections import Counter
from itertools import product
from pathlib import Path

from harness import TestCase, Word, output_of, perch, perch_path, program, run, symbols

BOLT = "llvm-bolt-19"
SERVE, SELL, REFUND = "_ZN4shop5serveEj", "_ZN4shop4sellEj", "_ZN4shop6refundEj"
LINKINGS = (("-fPIE", "-pie"), ("-fno-PIE", "-no-pie"))
# BOLT analyses code differently with relocations, with only symbols, and with neither.
KEEPINGS = ("-Wl,--emit-relocs", "-g0", "-s")
MISMATCHES = r"traces mismatching disassembled function contents: (\d+)"

Edges = Counter[tuple[str, int, str, int]]  # from a function and offset, to another


def edges_of(fdata: Path) -> Edges:
    edges: Edges = Counter()
    for line in fdata.read_text().splitlines():
        _, source, offset, _, destination, landing, _, count = line.split()
        edges[source, int(offset, 16), destination, int(landing, 16)] += int(count)
    return edges


class Bolt(TestCase):
    def bolt(self, *arguments: Word) -> str:
        result = run(BOLT, *arguments, cwd=self.folder)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout + result.stderr

    def convert(self, executable: Path, module: Word) -> tuple[Path, int]:
        """Has BOLT turn an export into its own form, and count the mismatches."""
        export, fdata = self.folder / "profile.txt", self.folder / "profile.fdata"
        perch("export", self.trace, "--format", "bolt", "--module", module, "-o", export)
        log = self.bolt("-aggregate-only", "--allow-stripped", "-pa", "-p", export, "-o", fdata,
                        executable)
        self.assertNotRegex(log, r"wrote 0 objects")
        return fdata, int(re.findall(MISMATCHES, log)[0])

    def aggregate(self, executable: Path, *options: str) -> Path:
        self.record(executable, options=("--full", *options))
        fdata, mismatches = self.convert(executable, executable)
        self.assertEqual(mismatches, 0)
        return fdata

    def check_against_ranges(self, executable: Path, *arguments: Word) -> Edges:
        """Without its file the export is all ranges. It must keep every edge that they yield."""
        self.record(executable, *arguments)
        moved = executable.rename(self.folder / "moved")
        from_ranges = edges_of(self.convert(moved, executable.name)[0])
        fdata, mismatches = self.convert(moved, moved)
        moved.rename(executable)
        edges = edges_of(fdata)
        self.assertEqual(mismatches, 0)
        self.assertEqual({edge: edges[edge] for edge in from_ranges}, dict(from_ranges))
        return edges

    def check_rewrite(self, executable: Path, *options: str) -> None:
        rewritten = self.folder / "rewritten"
        log = self.bolt(executable, "-data", self.folder / "profile.fdata", "-o", rewritten,
                        "-reorder-blocks=ext-tsp", *options)
        self.assertRegex(log, r"\b[1-9]\d* out of \d+ functions .* non-empty execution profile")
        self.assertNotIn("possibly stale", log)
        self.assertEqual(output_of(rewritten), output_of(executable))

    def test_counts_are_exact(self) -> None:
        calls: Counter[str] = Counter()
        ways_out: dict[str, list[int]] = {}
        for line in self.aggregate(program("biased")).read_text().splitlines():
            _, source, offset, _, destination, landing, _, count = line.split()
            if source == destination == SERVE:
                ways_out.setdefault(offset, []).append(int(count))
            elif source == SERVE and landing == "0":
                calls[destination] += int(count)
        self.assertEqual(calls, {SELL: 900_000, REFUND: 100_000})
        # One of the two is a fall-through, which BOLT can only learn from the ranges.
        self.assertIn([100_000, 900_000], [sorted(counts) for counts in ways_out.values()])

    def test_edges_give_the_same_profile(self) -> None:
        from_paths = edges_of(self.aggregate(program("biased")))
        self.assertEqual(edges_of(self.aggregate(program("biased"), "--edges")), from_paths)

    def test_rewritten_program_runs(self) -> None:
        self.aggregate(program("biased"))
        self.check_rewrite(program("biased"), "-reorder-functions=cdsort", "-split-functions",
                           "-split-all-cold")

    def test_compiled_code_however_linked(self) -> None:
        for name, linking, keeping in product(("irregular.c", "exceptions.cc"), LINKINGS, KEEPINGS):
            with self.subTest(program=name, linking=linking, keeping=keeping):
                executable = self.build(name, *linking, keeping)
                self.check_against_ranges(executable)
                if keeping == KEEPINGS[0]:
                    # BOLT cannot move a computed goto in a PIE, whatever the profile.
                    self.check_rewrite(executable, "-reorder-functions=cdsort",
                                       "--skip-funcs=interpret.*")

    def test_each_kind_of_irregular_function(self) -> None:
        executable = self.build(f"{platform.machine()}/irregular_flow.S")
        edges = self.check_against_ranges(executable)
        for name in ("tail_jump", "entered_twice", "split", "unsized", "runs_on", "run_into",
                     "unreadable"):
            with self.subTest(function=name):
                counts = [count for (source, _, destination, _), count in edges.items()
                          if source == destination == name]
                self.assertEqual(sorted(counts), [25, 75, 75])

    def test_packaged_programs(self) -> None:
        for path, *arguments in (("/usr/bin/lua5.4", "-e", "print(('%d'):format(7):rep(3))"),
                                 ("/usr/bin/python3", "-S", "-c", "print(sorted('perch'))")):
            with self.subTest(program=path):
                self.check_against_ranges(self.copy(Path(path)), *arguments)

    def test_regular_functions_keep_their_ranges(self) -> None:
        self.aggregate(program("biased"))
        starts = re.findall(r"(?m)^F (\w+) ", (self.folder / "profile.txt").read_text())
        self.assertIn(f"{symbols(program('biased'))[SERVE].start:x}", starts)

    def test_missing_file_is_pointed_out(self) -> None:
        executable = self.copy(program("biased"))
        self.record(executable)
        executable.unlink()
        result = run(perch_path(), "export", self.trace, "--format", "bolt", "-o", "-")
        self.assertEqual(result.returncode, 0)
        self.assertRegex(result.stderr, "warning: .*mismatching.*--module")

    def test_calls_through_the_plt(self) -> None:
        for name in ("libc_calls_pie", "libc_calls_no_pie"):
            with self.subTest(program=name):
                fdata = self.aggregate(program(name)).read_text()
                counts = re.findall(r"(?m)^1 main \w+ 1 print_median\S* 0 0 (\d+)$", fdata)
                self.assertEqual(counts, ["1", "1"])

    def test_module_that_never_ran(self) -> None:
        self.record(program("biased"))
        self.assert_error(run(perch_path(), "export", self.trace, "--format", "bolt",
                              "--module", program("spin"), "-o", self.folder / "out"), "spin")
