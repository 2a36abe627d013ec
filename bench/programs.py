"""The suite. At scale 1 each program runs for about four seconds natively."""

from collections.abc import Callable
from pathlib import Path

from bench import inputs
from scripts.processes import Word, output_of

WORKLOADS = Path(__file__).resolve().parent / "workloads"

Command = list[Word]


def _scaled(amount: int, scale: float) -> int:
    return max(1, round(amount * scale))


def _xz(folder: Path, scale: float) -> Command:
    corpus = folder / "xz.input"
    corpus.write_bytes(inputs.corpus(_scaled(5_000_000, scale)))
    return ["xz", "-6", "--threads=1", "--stdout", corpus]


def _bzip2(folder: Path, scale: float) -> Command:
    """bzip2 remembers nothing from one block to the next, so the input may repeat."""
    corpus = folder / "bzip2.input"
    corpus.write_bytes(inputs.corpus(_scaled(4_500_000, scale)))
    return ["bzip2", "-9", "--stdout", *[corpus] * 10]


def _lua(_: Path, scale: float) -> Command:
    return ["lua5.4", WORKLOADS / "mix.lua", _scaled(85, scale)]


def _python(_: Path, scale: float) -> Command:
    return ["/usr/bin/python3", "-B", "-s", WORKLOADS / "mix.py", _scaled(90, scale)]


def _sqlite(_: Path, scale: float) -> Command:
    return ["sqlite3", "-bail", "-init", "/dev/null", ":memory:", "PRAGMA temp_store = MEMORY",
            f".parameter set :orders {10 * _scaled(25_000, scale)}",
            f".read '{WORKLOADS / 'shop.sql'}'"]


def _cc1(folder: Path, scale: float) -> Command:
    source = folder / "generated.c"
    source.write_text(inputs.CProgram().source(_scaled(220, scale)))
    cc1 = output_of("gcc", "-print-prog-name=cc1").strip()
    return [cc1, "-quiet", "-nostdinc", "-O2", source, "-o", "-"]


# Each writes its input into a folder, and returns a command whose output depends on nothing else.
PROGRAMS: dict[str, Callable[[Path, float], Command]] = {
    "xz": _xz,
    "bzip2": _bzip2,
    "lua5.4": _lua,
    "python3": _python,
    "sqlite3": _sqlite,
    "cc1": _cc1,
}
