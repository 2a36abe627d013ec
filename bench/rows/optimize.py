"""What the optimiser and each of its passes gain on the suite, two servers and pointer chasing."""

import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bench import programs
from bench.database import database
from bench.estimates import geometric_mean
from bench.postgres import postgres
from bench.programs import PROGRAMS, WORKLOADS, Command
from bench.results import Results, Samples
from bench.rig import Rig, progress
from bench.summary import Summary, table
from scripts.processes import HANG_SECONDS, Word, background, output_of, require

ROW = "optimize"
PASSES = ("layout", "inlining", "dispatch", "loads", "tuning")
# `stay` never goes native but to rebuild, so it shows what the plans are worth.
MODES = {"base": None, "stay": "stay", "optimize": "", "no-prefetch": "stay,no-prefetch",
         **{f"no-{name}": f"stay,no-{name}" for name in PASSES}}
USUAL_MODES = ("base", "stay", "optimize")
SERVERS = ("mariadb", "postgresql")
SCALE = 2  # of the suite's usual work, since learning takes seconds
LEAST_GAIN, LEAST_PREFETCH_GAIN, LEAST_SETTLED_SPEED = 1.12, 1.15, 0.97


@dataclass(frozen=True)
class Turn:
    """A program's whole run, or a server's rate once the optimiser has settled."""

    subject: str
    mode: str
    speed: float  # over the native one
    verdict: str


def _perch(rig: Rig, mode: str) -> list[Word]:
    options = MODES[mode]
    tool = [] if options is None else ["-t", f"optimize,verbose,{options}".rstrip(",")]
    return [rig.perch.path, "run", "--cold", *tool]


def _turn(subject: str, mode: str, speed: float, messages: str) -> Turn:
    verdicts = re.findall(r"runs (natively|from the rebuilt code)", messages)
    turn = Turn(subject, mode, speed, verdicts[-1] if verdicts and mode == "optimize" else "")
    progress(f"{subject}, {mode}: {speed:.3f} {turn.verdict}")
    return turn


def _program(rig: Rig, name: str, command: Command, modes: tuple[str, ...]) -> Iterator[Turn]:
    native = programs.run(command, rig.folder)
    for mode in modes:
        run = programs.run([*_perch(rig, mode), "--", *command], rig.folder)
        require(run.output_digest == native.output_digest, f"{name}, {mode}: another output")
        yield _turn(name, mode, native.seconds / run.seconds, run.messages)


def _server(rig: Rig, name: str, pid: int, rate: Callable[[], float]) -> Iterator[Turn]:
    before = rate()
    for mode in (mode for mode in MODES if mode != "no-prefetch"):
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
            yield from _program(rig, name, PROGRAMS[name](rig.inputs, SCALE * rig.choices.scale),
                                USUAL_MODES)
        yield from _program(rig, "chase", [chase, 256, 2048, round(80_000 * rig.choices.scale)],
                            ("no-prefetch", "optimize"))
    if not rig.choices.programs:
        yield from _servers(rig)


def summarise(results: Results, summary: Summary) -> None:
    speeds: dict[str, dict[str, list[float]]] = {}
    verdicts: dict[str, str] = {}
    for turn in results.of(ROW, Turn):
        speeds.setdefault(turn.subject, {}).setdefault(turn.mode, []).append(turn.speed)
        verdicts[turn.subject] = turn.verdict or verdicts.get(turn.subject, "")
    summary.say(table(("speed over native", *MODES, "at last it ran"), *(
        (name, *(f"{geometric_mean(own[mode]).mean:.2f}" if mode in own else "-" for mode in MODES),
         verdicts[name]) for name, own in speeds.items())))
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
