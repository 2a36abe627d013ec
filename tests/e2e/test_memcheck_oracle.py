"""memcheck reports what Valgrind's Memcheck does."""

import os
import shutil
from pathlib import Path

from faults import BUILDS, check, kinds_by_fault
from harness import SOURCES, TestCase, Word, output_of, program, succeed
from scripts.memcheck import Finding, Stack, beyond, found_by_valgrind, valgrind_command

WORKLOADS = Path(__file__).resolve().parents[2] / "bench/workloads"
PRECISELY = "--vex-guest-chase=no"  # or it may blame the jump that leads to an access


def own_line(stack: Stack) -> str:
    return next(f"{frame.file}:{frame.line}" for frame in stack
                if frame.file and frame.file.startswith("faults"))


def size_of(finding: Finding) -> int | None:
    """Valgrind has string functions of its own, and writes a vector in halves."""
    if "Leak" in finding.kind:
        return finding.size
    return min(finding.size or 0, 8) if finding.stack[0].module.startswith("faults") else None


def gist(findings: list[Finding]) -> set[tuple[object, ...]]:
    return {(each.kind, own_line(each.stack), *map(own_line, each.block), size_of(each))
            for each in findings}


class AgainstValgrind(TestCase):
    def test_faulty_programs(self) -> None:
        self.assertGreaterEqual(len(kinds_by_fault()), 60)
        for build in map(program, BUILDS):
            pids = output_of(*valgrind_command(self.folder / "%p.xml"), PRECISELY, build, "forked")
            for name, pid in map(str.split, pids.splitlines()):
                with self.subTest(build=build.name, fault=name):
                    expected = found_by_valgrind(self.folder / f"{pid}.xml")
                    self.assertTrue(expected)
                    self.assertEqual(gist(check(self.folder, build, name)), gist(expected))

    def test_twins(self) -> None:
        for build in map(program, BUILDS):
            succeed(*valgrind_command(self.folder / "twins.xml"), build, "twins")
            self.assertEqual(found_by_valgrind(self.folder / "twins.xml"), [])
            self.assertEqual(check(self.folder, build, "twins"), [])

    def test_sized_frees_of_jemalloc(self) -> None:
        self.assertEqual(check(self.folder, "env", "LD_PRELOAD=libjemalloc.so.2",
                               program("awkward"), "sized_frees"), [])

    def test_real_programs(self) -> None:
        """Valgrind is asked only if there is something to ask about."""
        text = Path(shutil.copy(SOURCES / "subject.c", self.folder))
        git: list[Word] = ["git", "-C", self.folder, "-c", "user.name=a", "-c", "user.email=a@b"]
        for words in (["init"], ["add", text.name], ["commit", "-m", "Begin"]):
            succeed(*git, *words)
        source = self.folder / "loop.c"
        source.write_text("int sum(int *a, int n) { int s = 0; while (n--) s += *a++; return s; }")
        commands: list[list[Word]] = [
            ["xz", "-k", text], ["bzip2", "-k", text], ["lua5.4", WORKLOADS / "mix.lua", 1],
            ["sqlite3", ":memory:", ".parameter set :orders 500", f".read {WORKLOADS}/shop.sql"],
            ["/usr/bin/python3", "-B", "-c", "import json, re; json.dumps(re.findall('.', 'ab'))"],
            ["sh", "-c", "/bin/true; true"], [*git, "log", "--stat", "--patch"],
            [output_of("gcc", "-print-prog-name=cc1").strip(), "-quiet", "-nostdinc", "-O2", source,
             "-o", os.devnull],
        ]
        for command in commands:
            with self.subTest(command=command[0]):
                if ours := check(self.folder, *command):
                    succeed(*valgrind_command(self.folder / "real.xml"), *command)
                    self.assertEqual(beyond(ours, found_by_valgrind(self.folder / "real.xml")), [])
