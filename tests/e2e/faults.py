"""Runs the small faulty programs, and their twins, under memcheck."""

from pathlib import Path

from harness import Word, output_of, perch_path, program, succeed
from scripts.memcheck import Finding, found_by_perch, perch_command

BUILDS = ("faults_O0", "faults_O2")


def kinds_by_fault() -> dict[str, set[str]]:
    lines = output_of(program(BUILDS[0]), "list").splitlines()
    return {name: set(kinds) for name, *kinds in map(str.split, lines)}


def check(folder: Path, *command: Word, options: tuple[Word, ...] = ()) -> list[Finding]:
    report = folder / "memcheck.json"
    errors = succeed(*perch_command(perch_path(), report, "-q", *options), "--", *command).stderr
    assert not errors, errors
    return found_by_perch(report)
