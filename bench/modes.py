"""The ways to run a program: under perch, or under one of its rivals."""

import os
from collections.abc import Sequence
from pathlib import Path

from bench.results import Omission
from bench.rig import Rig
from scripts.processes import Word, output_of, require

NATIVE = "native"
PERCH_MODES: dict[str, tuple[str, ...] | None] = {  # the options of `record`, or None for `run`
    "base": None,
    "checking": ("--full", "--burst", "100", "--skip", "1000000000"),
    "edges": ("--full", "--edges"),
    "full": ("--full",),
}
DYNAMORIO_CLIENTS = {"dynamorio": None, "inline": "inline_tracer", "clean-call": "call_tracer"}
MODES = [*PERCH_MODES, *DYNAMORIO_CLIENTS, "valgrind"]


def leaves_trace(mode: str) -> bool:
    return PERCH_MODES.get(mode) is not None


def duration(seconds: float) -> str:
    """As perch takes it."""
    return f"{max(1, round(seconds * 1000))}ms"


def record_command(rig: Rig, *arguments: Word) -> list[Word]:
    return rig.perch.record_command(rig.trace, "--cold", *arguments, quiet=False)


def perch_command(rig: Rig, mode: str, *arguments: Word) -> list[Word]:
    options = PERCH_MODES[mode]
    if options is None:
        return [rig.perch.path, "run", "--cold", *arguments]
    return record_command(rig, *options, *arguments)


def _dynamorio_home() -> Path | None:
    name = os.environ.get("DYNAMORIO_HOME")
    if not name:
        return None
    require(Path(name, "bin64/drrun").exists(),
            f"DYNAMORIO_HOME is {name}, which has no bin64/drrun; point it to a build")
    return Path(name).resolve()


def _client(home: Path, name: str, folder: Path) -> Path:
    sources = Path(__file__).resolve().parent / "dynamorio"
    library = folder / f"{name}.so"
    if not library.exists():
        output_of("gcc", "-O2", "-shared", "-fPIC", "-nostdlib", "-fno-stack-protector",
                  f"@{sources / 'compile_flags.txt'}", f"-I{home / 'include'}",
                  sources / f"{name}.c", f"-L{home / 'lib64/release'}", "-ldynamorio",
                  "-o", library)
    return library


def launcher(rig: Rig, mode: str) -> list[Word]:
    """What to put before a command."""
    if mode == NATIVE:
        return []
    if mode in PERCH_MODES:
        return perch_command(rig, mode, "--")
    if mode == "valgrind":
        return ["valgrind", "--quiet", "--tool=none", "--vgdb=no"]
    home, client = _dynamorio_home(), DYNAMORIO_CLIENTS[mode]
    assert home
    options: list[Word] = ["-c", _client(home, client, rig.folder)] if client else []
    return [home / "bin64/drrun", "-quiet", *options, "--"]


def available(modes: Sequence[str]) -> tuple[list[str], list[Omission]]:
    if set(modes).isdisjoint(DYNAMORIO_CLIENTS) or _dynamorio_home():
        return list(modes), []
    return ([mode for mode in modes if mode not in DYNAMORIO_CLIENTS],
            [Omission("DynamoRIO is left out, because DYNAMORIO_HOME is not set.")])
