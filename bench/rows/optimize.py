"""What the optimiser and each of its passes gain on the suite, two servers and pointer chasing."""

import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bench import programs
from bench.contest import Runner, contest
from bench.database import database
from bench.estimates import geometric_mean, mean
from bench.meters import Tracing
from bench.postgres import postgres
from bench.programs import PROGRAMS, WORKLOADS, Command
from bench.results import Results, Samples
from bench.rig import Rig, progress
from bench.summary import Summary, table
from scripts.processes import HANG_SECONDS, Word, background, output_of, require

ROW = "optimize"
PASSES = ("layout", "inlining", "dispatch", "loads", "tuning")
# `stay` keeps its plans, so it shows what they are worth.
MODES = {"base": None, "stay": "stay", "optimize": "", "no-prefetch": "stay,no-prefetch",
         **{f"no-{name}": f"stay,no-{name}" for name in PASSES}}
SERVERS = ("mariadb", "postgresql")
SCALE = 2  # of the suite's usual work, since learning takes seconds
HEAD_START_SECONDS = 0.3  # so that neither mode translates the start of a program
START_SECONDS = 0.05  # before the optimiser's clock begins
LEAST_GAIN, LEAST_PREFETCH_GAIN, LEAST_SETTLED_SPEED = 1.12, 1.15, 0.97


@dataclass(frozen=True)
class Turn:
    """A program's whole run, or a server's rate once the optimiser has settled."""

    subject: str
    mode: str
    speed: float  # over the native one
    verdict: str
    streams: int  # the most that were prefetched
    traced: float | None  # the share of the time since it first went back to native, if it did


def _perch(rig: Rig, mode: str) -> list[Word]:
    options = MODES[mode]
    tool = [] if options is None else ["-t", f"optimize,verbose,{options}".rstrip(",")]
    return [rig.perch.path, "run", "--cold", *tool]


def _turn(subject: str, mode: str, speed: float, messages: str,
          tracing: Tracing | None = None) -> Turn:
    verdicts = re.findall(r"runs (natively|from the rebuilt code)", messages)
    given_up = re.search(r"([\d.]+) s: runs natively", messages)
    turn = Turn(subject, mode, speed, verdicts[-1] if verdicts and mode == "optimize" else "",
                max(map(int, re.findall(r"prefetches (\d+) streams", messages)), default=0),
                tracing.share_after(float(given_up[1]) + START_SECONDS)
                if tracing and given_up else None)
    trials = " ".join(re.findall(r"([\d.]+) times the native speed, in", messages))
    progress(f"{subject}, {mode}: {speed:.3f} {turn.verdict} {trials and f'(by trial {trials})'}")
    return turn


def _plans(rig: Rig, name: str, command: Command) -> Iterator[Turn]:
    """What either runs natively is left out. perch's own time, learning too, is not."""
    native = Runner()
    others = {mode: Runner(_perch(rig, mode)) for mode in ("base", "stay")}
    contest(command, [native, *others.values()], rig.folder, HEAD_START_SECONDS)
    for mode, runner in others.items():
        aside = runner.native_seconds
        require(runner.output_digest == native.output_digest, f"{name}, {mode}: another output")
        require(aside < native.cpu_seconds / 2, f"{name} is too short to measure")
        yield _turn(name, mode, (native.cpu_seconds - aside) / (runner.cpu_seconds - aside),
                    runner.messages)


def _whole_runs(rig: Rig, name: str, command: Command, *modes: str) -> Iterator[Turn]:
    native = programs.run(command, rig.folder, Tracing())
    for mode in modes:
        tracing = Tracing()
        run = programs.run([*_perch(rig, mode), "--", *command], rig.folder, tracing)
        require(run.output_digest == native.output_digest, f"{name}, {mode}: another output")
        yield _turn(name, mode, native.seconds / run.seconds, run.messages, tracing)


def _server(rig: Rig, name: str, pid: int, rate: Callable[[], float]) -> Iterator[Turn]:
    before = rate()
    for mode in MODES:
        with background(*_perch(rig, mode), "--children", "-p", pid,
                        stderr=subprocess.PIPE) as perch:
            assert perch.stderr
            messages = ""
            while mode != "base" and " runs " not in messages:
                line = perch.stderr.readline()
                require(line, f"perch ended:\n{messages}")
                messages += line
            time.sleep(1.5 if mode == "base" else 0.3)
            own = rate()
            perch.send_signal(signal.SIGINT)
            perch.communicate(timeout=HANG_SECONDS)
        after = rate()
        yield _turn(name, mode, 2 * own / (before + after), messages)
        before = after


def _servers(rig: Rig) -> Iterator[Turn]:
    seconds = round(rig.seconds(3, 2))
    with database() as db:
        def rate() -> float:
            span = db.left_alone(seconds).span
            time.sleep(0.1)
            db.transactions.update()
            return db.transactions.rate(span)

        with db.running():
            for _ in range(rig.rounds(5, 2)):
                yield from _server(rig, "mariadb", db.server.pid, rate)
    with postgres() as server:
        for _ in range(rig.rounds(5, 2)):
            yield from _server(rig, "postgresql", server.pid, lambda: server.rate(seconds))


def measure(rig: Rig) -> Samples:
    chase = rig.folder / "chase"
    output_of("gcc", "-O2", WORKLOADS / "chase.c", "-o", chase)
    for _ in range(rig.rounds(3, 1)):
        for name in rig.choices.programs or PROGRAMS:
            command = PROGRAMS[name](rig.inputs, SCALE * rig.choices.scale)
            yield from _plans(rig, name, command)
            yield from _whole_runs(rig, name, command, "optimize")
        yield from _whole_runs(rig, "chase", [chase, 256, 2048, round(80_000 * rig.choices.scale)],
                               "no-prefetch", "optimize")
    if not rig.choices.programs:
        yield from _servers(rig)


def _line(turns: list[Turn], speeds: dict[str, list[float]]) -> tuple[str, ...]:
    return (*(f"{geometric_mean(speeds[mode]).mean:.2f}" if mode in speeds else "-"
              for mode in MODES),
            str(max(turn.streams for turn in turns)),
            ", ".join(sorted({turn.verdict for turn in turns if turn.verdict})))


def summarise(results: Results, summary: Summary) -> None:
    speeds: dict[str, dict[str, list[float]]] = {}
    turns: dict[str, list[Turn]] = {}
    for turn in results.of(ROW, Turn):
        speeds.setdefault(turn.subject, {}).setdefault(turn.mode, []).append(turn.speed)
        turns.setdefault(turn.subject, []).append(turn)
    summary.say(table(("speed over native", *MODES, "streams", "at last it ran"),
                      *((name, *_line(turns[name], own)) for name, own in speeds.items())))
    for name, own_turns in turns.items():
        # That counts all the time in which it is traced as lost.
        if left := [1 - turn.traced for turn in own_turns if turn.traced is not None]:
            summary.at_least(f"{name}, time left native once it has gone back", LEAST_SETTLED_SPEED,
                             mean(left), ".3f")
    gains = [[stay / base for stay, base in zip(own["stay"], own["base"])]
             for name, own in speeds.items() if name in (*PROGRAMS, "mariadb")]
    if gains:
        summary.at_least("plans over the base, suite and MariaDB", LEAST_GAIN,
                         geometric_mean(*gains))
    for name in (name for name in SERVERS if name in speeds):
        summary.at_least(f"{name}, settled", LEAST_SETTLED_SPEED,
                         geometric_mean(speeds[name]["optimize"]))
    if "chase" in speeds:
        summary.at_least("pointer chasing", LEAST_PREFETCH_GAIN,
                         geometric_mean(speeds["chase"]["optimize"]))
