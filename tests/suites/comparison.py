"""Runs one subject natively and under perch, and compares the outcomes test by test."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from scripts.perch import Perch
from scripts.processes import Failure, Word, background, scratch_folder, tail
from tests.suites.exceptions import known_cause
from tests.suites.subject import PASSED, SKIPPED, Outcomes, Subject

FAST_WINDOWS = ("--window", "5ms", "--every", "15ms", "--children")
ABSENT = "did not run"


@dataclass(frozen=True)
class Run:
    outcomes: Outcomes
    output: str


@dataclass
class Comparison:
    name: str
    alike: int = 0  # tests that passed both ways
    summary: str = ""
    excused: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    output: str = ""  # of the last run

    def as_text(self) -> str:
        lines = [f"{'FAIL' if self.faults else 'ok':5}{self.name:17}{self.summary}",
                 *(f"     known: {line}" for line in self.excused),
                 *(f"     {line}" for line in self.faults)]
        if self.faults:
            lines += [f"     | {line}" for line in tail(self.output).splitlines()]
        else:
            lines += [f"     | {line}" for line in self.output.splitlines()
                      if line.startswith("perch: ")]
        return "\n".join(lines)


def _run(subject: Subject, *prefix: Word) -> Run:
    """The output goes to a file, since a stray descendant would keep a pipe open."""
    with scratch_folder() as folder, (folder / "output").open("w+", errors="replace") as log:
        try:
            with background(*prefix, *subject.command(folder), cwd=folder, stdout=log,
                            stderr=log) as process:
                status = process.wait(subject.timeout)
        except subprocess.TimeoutExpired:
            status = None
        log.seek(0)
        output = log.read()
        if status is None:
            return Run({subject.name: "hung"}, output)
        return Run(subject.outcomes(folder, status, output), output)


def _compare_outcomes(native: Outcomes, recorded: Outcomes, result: Comparison) -> None:
    for test in sorted(native.keys() | recorded.keys()):
        before, after = native.get(test, ABSENT), recorded.get(test, ABSENT)
        if before == after:
            result.alike += before == PASSED
        elif cause := known_cause(test):
            result.excused.append(f"{test} {after}: {cause}")
        else:
            result.faults.append(f"{test}: {before} natively, {after} under perch")


def _check_trace(perch: Perch, trace: Path, subject: Subject, result: Comparison) -> None:
    info = json.loads(perch.run("info", trace, "--json"))
    pids = {thread["pid"] for thread in info["thread_list"] if thread["branches"]}
    commands = {process["pid"]: process["command"] for process in info["processes"]}
    result.summary = (f"{result.alike:4} passed alike; {info['branches']:13,} branches of "
                      f"{len(pids):4} processes in {info['windows']:4} windows")
    if missing := subject.missing_workers([commands[pid] for pid in pids]):
        result.faults.append(f"the trace has no branch of {missing}")
    if info["windows"] < 2:
        result.faults.append("no window followed the first")
    if not info["complete"] or info["bad_segments"] or info["ending"] == "error":
        result.faults.append(f"the trace is unsound: it has {info['bad_segments']} bad segments, "
                             f"and its ending is {info['ending']}")


def compare(perch: Perch, subject: Subject) -> Comparison:
    native = _run(subject)
    outcome = native.outcomes[subject.name]
    if outcome == SKIPPED:
        return Comparison(subject.name, summary="left out: it does not run here")
    if outcome != PASSED:
        return Comparison(subject.name, faults=[f"natively it {outcome}"], output=native.output)

    result = Comparison(subject.name)
    with scratch_folder() as folder:
        trace = folder / "trace"
        recorded = _run(subject, *perch.record_command(trace, *FAST_WINDOWS, "--"))
        result.output = recorded.output
        _compare_outcomes(native.outcomes, recorded.outcomes, result)
        try:
            _check_trace(perch, trace, subject, result)
        except Failure as failure:
            result.faults.append(str(failure))
    return result
