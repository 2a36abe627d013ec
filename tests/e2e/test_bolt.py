"""BOLT takes an exported profile. It exits 0 on a useless one too, so the counts are checked."""

import re
from collections import Counter
from pathlib import Path

from harness import TestCase, Word, output_of, perch, perch_path, program, run

BOLT = "llvm-bolt-19"
SERVE, SELL, REFUND = "_ZN4shop5serveEj", "_ZN4shop4sellEj", "_ZN4shop6refundEj"


class Bolt(TestCase):
    def bolt(self, *arguments: Word) -> str:
        result = run(BOLT, *arguments, cwd=self.folder)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout + result.stderr

    def aggregate(self, executable: Path) -> Path:
        """Records a program, and has BOLT turn the export into its own form."""
        export, fdata = self.folder / "profile.txt", self.folder / "profile.fdata"
        self.record(executable)
        perch("export", self.trace, "--format", "bolt", "--module", executable, "-o", export)
        log = self.bolt("-aggregate-only", "-pa", "-p", export, "-o", fdata, executable)
        self.assertRegex(log, r"traces mismatching disassembled function contents: 0\b")
        self.assertNotRegex(log, r"wrote 0 objects")
        return fdata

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

    def test_rewritten_program_runs(self) -> None:
        rewritten = self.folder / "biased.bolt"
        log = self.bolt(program("biased"), "-data", self.aggregate(program("biased")),
                        "-o", rewritten, "-reorder-blocks=ext-tsp", "-reorder-functions=cdsort",
                        "-split-functions", "-split-all-cold")
        self.assertRegex(log, r"\b[1-9]\d* out of \d+ functions .* non-empty execution profile")
        self.assertNotIn("possibly stale", log)
        self.assertEqual(output_of(rewritten), output_of(program("biased")))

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
