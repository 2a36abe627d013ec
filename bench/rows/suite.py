"""What each mode costs six programs, beside DynamoRIO and Valgrind."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench import coverage, programs
from bench.estimates import Estimate, geometric_mean
from bench.meters import PeakMemory
from bench.modes import NATIVE, PERCH_MODES, available, launcher
from bench.programs import PROGRAMS, Command
from bench.results import Problem, Results, Samples
from bench.rig import Rig, progress
from bench.summary import MIB, Summary, table
from scripts.processes import Failure, require

ROW = "suite"
# Those that are compared most closely run next to each other.
ORDER = ["clean-call", "inline", "valgrind", "full", "dynamorio", "base", NATIVE, "checking",
         "edges"]
USUAL_MODES = ["base", "checking", "edges", "full", "dynamorio", "valgrind"]
SLOW_MODES = {"valgrind", "inline", "clean-call"}
MOST_SLOWDOWN = {"base": 1.2, "checking": 1.3, "edges": 1.5, "full": 2.0}
LEAST_NATIVE_SECONDS = 5
SAMPLED_SCALE = 0.1


@dataclass(frozen=True)
class Round:
    """One program in each mode, by mode."""

    program: str
    seconds: dict[str, float]
    cpu_seconds: dict[str, float]


@dataclass(frozen=True)
class FullTrace:
    program: str
    file_bytes: int
    branches: int
    lost: int
    gaps: dict[str, int]
    recorder_cpu_us: int
    controller_peak_bytes: int


def _read_trace(rig: Rig, program: str, memory: PeakMemory) -> FullTrace:
    info = rig.perch.info(rig.trace)
    require(info.complete and info.branches, f"the trace is unsound: {info}")
    return FullTrace(program, rig.trace.stat().st_size, info.branches, info.lost, info.gaps,
                     info.recorder_cpu_us, memory.bytes)


def _round(rig: Rig, program: str, command: Command, modes: Sequence[str],
           reads_trace: bool) -> Samples:
    runs = {}
    for mode in modes:
        memory = PeakMemory(rig.perch) if reads_trace and mode == "full" else None
        try:
            runs[mode] = programs.run([*launcher(rig, mode), *command], rig.folder, memory)
            if mode in PERCH_MODES:
                coverage.require_whole(runs[mode].messages)
            if memory:
                yield _read_trace(rig, program, memory)
        except Failure as failure:
            if mode == NATIVE:
                raise
            yield Problem(f"{program}, {mode}: {failure}")
        rig.trace.unlink(missing_ok=True)  # or the kernel writes it back during the next run
    for mode, run in list(runs.items()):
        if run.output_digest != runs[NATIVE].output_digest:
            del runs[mode]
            yield Problem(f"{program}, {mode}: the output differs from the native one")
    seconds = {mode: run.seconds for mode, run in runs.items()}
    progress(f"{program}: {seconds[NATIVE]:.2f} s" + "".join(
        f", {mode} {each / seconds[NATIVE]:.2f}" for mode, each in seconds.items()
        if mode != NATIVE))
    yield Round(program, seconds, {mode: run.cpu_seconds for mode, run in runs.items()})


def _coverages(rig: Rig, names: Sequence[str], modes: Sequence[str]) -> Iterator[coverage.Coverage]:
    for name in names:
        command = PROGRAMS[name](rig.inputs, min(rig.choices.scale, SAMPLED_SCALE))
        for mode in modes:
            yield coverage.of_command(rig, f"{name}, {mode}", mode, command)


def measure(rig: Rig) -> Samples:
    modes, omissions = available(rig.choices.modes or USUAL_MODES)
    yield from omissions
    names = rig.choices.programs or list(PROGRAMS)
    commands = {name: PROGRAMS[name](rig.inputs, rig.choices.scale) for name in names}
    for number in range(rig.rounds(5, 3)):
        order = [mode for mode in ORDER if mode == NATIVE or mode in modes
                 and (mode not in SLOW_MODES or number < rig.slow_rounds(2, 1))]
        for name, command in commands.items() if len(order) > 1 else ():
            # Reading a full trace takes longer than recording it, so only the first is read.
            yield from _round(rig, name, command, order[::-1] if number % 2 else order,
                              reads_trace=number == 0 and not rig.choices.timing_only)
    yield from coverage.if_wanted(
        rig, lambda: _coverages(rig, names, [mode for mode in modes if mode in PERCH_MODES]))


def _ratios(rounds: Sequence[Round], mode: str, baseline: str) -> dict[str, list[float]]:
    """By program, and each within one round."""
    ratios: dict[str, list[float]] = {}
    for each in rounds:
        if mode in each.seconds and baseline in each.seconds:
            ratios.setdefault(each.program, []).append(each.seconds[mode] / each.seconds[baseline])
    return ratios


def _scope(ratios: dict[str, list[float]]) -> str:
    return "" if len(ratios) == len(PROGRAMS) else f", of {len(ratios)} of {len(PROGRAMS)} programs"


def _summarise_times(rounds: Sequence[Round], summary: Summary) -> None:
    native = {name: statistics.median(each.seconds[NATIVE] for each in rounds
                                      if each.program == name)
              for name in dict.fromkeys(each.program for each in rounds)}
    columns = {mode: _ratios(rounds, mode, NATIVE) for mode in dict.fromkeys(USUAL_MODES + ORDER)}
    columns["base / dynamorio"] = _ratios(rounds, "base", "dynamorio")
    columns = {mode: ratios for mode, ratios in columns.items() if ratios and mode != NATIVE}
    means = {mode: geometric_mean(*ratios.values()) for mode, ratios in columns.items()}
    summary.say(table(
        ("time over native", "native s", *columns),
        *((name, f"{seconds:.2f}", *(f"{geometric_mean(ratios[name]):.2f}" if name in ratios
                                     else "-" for ratios in columns.values()))
          for name, seconds in native.items()),
        ("geometric mean", "", *(f"{each:.2f}" for each in means.values())),
        ("rounds", "", *(str(min(map(len, ratios.values()))) for ratios in columns.values()))))

    summary.at_least("shortest native run, s", LEAST_NATIVE_SECONDS, Estimate(min(native.values())))
    for mode, limit in MOST_SLOWDOWN.items():
        if mode in means:
            summary.at_most(f"{mode}, geometric mean{_scope(columns[mode])}", limit, means[mode])
    if duel := columns.get("base / dynamorio"):
        summary.at_most(f"base over DynamoRIO{_scope(duel)}", 1, means["base / dynamorio"])
        measure = "significantly behind DynamoRIO on"
        behind = [name for name, ratios in duel.items() if geometric_mean(ratios).low > 1]
        if means["base / dynamorio"].interval:
            summary.expect(measure, "no program", ", ".join(behind) or "none", not behind)
        else:
            summary.unmeasured(measure, "too few rounds")
    elif "base" in means:
        summary.unmeasured("base over DynamoRIO", "no runs of DynamoRIO")


def _summarise_traces(traces: Sequence[FullTrace], summary: Summary) -> None:
    bits = [8 * each.file_bytes / each.branches for each in traces]
    summary.say(table(
        ("full trace", "MiB", "bits a branch", "perch's CPU s", "perch's peak MiB", "lost", "gaps"),
        *((each.program, f"{each.file_bytes / MIB:.1f}", f"{each_bits:.3f}",
           f"{each.recorder_cpu_us / 1e6:.2f}", f"{each.controller_peak_bytes / MIB:.0f}",
           str(each.lost), coverage.gaps_text(each.gaps))
          for each, each_bits in zip(traces, bits))))
    summary.at_most("full, most bits a branch", 1, Estimate(max(bits)))
    summary.at_most("full, losses", 0, Estimate(sum(each.lost for each in traces)), ".0f")


def summarise(results: Results, summary: Summary) -> None:
    if rounds := results.of(ROW, Round):
        _summarise_times(rounds, summary)
    if traces := results.of(ROW, FullTrace):
        _summarise_traces(traces, summary)
    coverage.summarise(results, ROW, summary)
