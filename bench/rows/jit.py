"""Node, the JVM and LuaJIT while they compile and deoptimise, beside DynamoRIO."""

import statistics
from dataclasses import dataclass
from pathlib import Path

from bench import coverage, programs
from bench.estimates import geometric_mean
from bench.modes import NATIVE, available, launcher, record_command
from bench.programs import WORKLOADS, Command
from bench.results import Problem, Results, Samples
from bench.rig import Rig, progress
from bench.summary import Summary, table
from scripts.processes import Failure, Word, output_of, require

ROW = "jit"
ROOT = Path(__file__).resolve().parents[2]
MODES = ("pages", "check", "infer", "barrier", "annotated", "dynamorio")
MOST_SLOWDOWN = 2
SAMPLED_SCALE = 0.25
WINDOWS = ("--window", "5ms", "--every", "15ms")


@dataclass(frozen=True)
class Round:
    """Times over the native one, by mode."""

    program: str
    native_seconds: float
    ratios: dict[str, float]


def _commands(rig: Rig, scale: float) -> dict[str, Command]:
    output_of("javac", "-d", rig.folder, WORKLOADS / "Churn.java")
    return {"node": ["node", WORKLOADS / "churn.js", max(1, round(8 * scale))],
            "java": ["java", "-cp", rig.folder, "Churn", max(1, round(80 * scale))],
            "luajit": ["luajit", WORKLOADS / "churn.lua", max(1, round(48 * scale))]}


def _annotating(rig: Rig) -> list[Word]:
    library = rig.folder / "annotate.so"
    output_of("gcc", "-O2", "-shared", "-fPIC", f"-I{ROOT / 'include'}",
              ROOT / "examples/annotate_luajit.c", "-o", library)
    return ["env", f"LD_PRELOAD={library}"]


def _prefix(rig: Rig, mode: str) -> list[Word]:
    if mode in (NATIVE, "dynamorio"):
        return launcher(rig, mode)
    if mode == "annotated":
        return [*_prefix(rig, "infer"), *_annotating(rig)]
    return [rig.perch.path, "run", "--cold", f"--jit={mode}", "--"]


def _round(rig: Rig, name: str, command: Command, modes: list[str]) -> Samples:
    native = programs.run(command, rig.folder)
    ratios = {}
    if name == "luajit":
        alone = programs.run([*_annotating(rig), *command], rig.folder)
        ratios["annotated, with no perch"] = alone.seconds / native.seconds
    for mode in (mode for mode in modes if mode != "annotated" or name == "luajit"):
        try:
            run = programs.run([*_prefix(rig, mode), *command], rig.folder)
            require(run.output_digest == native.output_digest, "its output is not the native one")
            ratios[mode] = run.seconds / native.seconds
        except Failure as failure:
            yield Problem(f"{name}, {mode}: {failure}")
    progress(f"{name}: {native.seconds:.2f} s"
             + "".join(f", {m} {r:.2f}" for m, r in ratios.items()))
    yield Round(name, native.seconds, ratios)


def _check_recordings(rig: Rig, name: str, command: Command) -> None:
    expected = programs.run(command, rig.folder).output_digest
    for options in (("--full",), WINDOWS):
        run = programs.run([*record_command(rig, *options, "--"), *command], rig.folder)
        info = rig.perch.info(rig.trace)
        require(run.output_digest == expected and info.complete and not info.bad_segments,
                f"{name} under {' '.join(options)} has another output, or an unsound trace: {info}")


def measure(rig: Rig) -> Samples:
    modes, omissions = available(MODES)
    yield from omissions
    for number in range(rig.rounds(3, 1)):
        for name, command in _commands(rig, rig.choices.scale).items():
            yield from _round(rig, name, command, modes[::-1] if number % 2 else modes)
    brief = {} if rig.choices.timing_only else _commands(rig, min(rig.choices.scale, SAMPLED_SCALE))
    for name, command in brief.items():
        _check_recordings(rig, name, command)
    yield from coverage.if_wanted(
        rig, lambda: (coverage.of_family(rig, name, "full", each) for name, each in brief.items()))


def summarise(results: Results, summary: Summary) -> None:
    rounds = results.of(ROW, Round)
    columns = list(dict.fromkeys(mode for each in rounds for mode in each.ratios))
    lines = []
    for name in dict.fromkeys(each.program for each in rounds):
        own = [each for each in rounds if each.program == name]
        means = {mode: geometric_mean(ratios) for mode in columns
                 if (ratios := [each.ratios[mode] for each in own if mode in each.ratios])}
        lines.append((name, f"{statistics.median(each.native_seconds for each in own):.1f}",
                      *(f"{means[mode]:.2f}" if mode in means else "-" for mode in columns)))
        if "infer" in means:
            summary.at_most(f"{name}, time over native", MOST_SLOWDOWN, means["infer"])
        if duels := [each.ratios["infer"] / each.ratios["dynamorio"] for each in own
                     if {"infer", "dynamorio"} <= each.ratios.keys()]:
            summary.at_most(f"{name}, time over DynamoRIO's", 1, geometric_mean(duels))
    summary.say(table(("time over native", "native s", *columns), *lines))
    coverage.summarise(results, ROW, summary)
