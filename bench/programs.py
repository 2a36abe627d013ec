"""The suite. At scale 1 each program runs for five to six seconds natively."""

import hashlib
import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from bench import inputs
from bench.meters import Stopwatch, Watcher
from scripts.processes import Word, background, output_of, require, tail

WORKLOADS = Path(__file__).resolve().parent / "workloads"

Command = list[Word]


def _scaled(amount: int, scale: float) -> int:
    return max(1, round(amount * scale))


def _kept(path: Path, generate: Callable[[], bytes]) -> Path:
    if not path.exists():
        draft = path.with_suffix(".new")
        draft.write_bytes(generate())
        draft.replace(path)
    return path


def _corpus(folder: Path, size: int) -> Path:
    return _kept(folder / f"corpus-{size}", lambda: inputs.corpus(size))


def _xz(folder: Path, scale: float) -> Command:
    return ["xz", "-6", "--threads=1", "--stdout", _corpus(folder, _scaled(10_500_000, scale))]


def _bzip2(folder: Path, scale: float) -> Command:
    """bzip2 remembers nothing from one block to the next, so the input may repeat."""
    return ["bzip2", "-9", "--stdout", *[_corpus(folder, _scaled(8_000_000, scale))] * 10]


def _lua(_: Path, scale: float) -> Command:
    return ["lua5.4", WORKLOADS / "mix.lua", _scaled(132, scale)]


def _python(_: Path, scale: float) -> Command:
    return ["/usr/bin/python3", "-B", "-s", WORKLOADS / "mix.py", _scaled(160, scale)]


def _sqlite(_: Path, scale: float) -> Command:
    return ["sqlite3", "-bail", "-init", "/dev/null", ":memory:", "PRAGMA temp_store = MEMORY",
            f".parameter set :orders {10 * _scaled(48_000, scale)}",
            f".read '{WORKLOADS / 'shop.sql'}'"]


def _cc1(folder: Path, scale: float) -> Command:
    functions = _scaled(365, scale)
    source = _kept(folder / f"functions-{functions}.c",
                   lambda: inputs.CProgram().source(functions).encode())
    cc1 = output_of("gcc", "-print-prog-name=cc1").strip()
    return [cc1, "-quiet", "-nostdinc", "-O2", source, "-o", "-"]


# Each keeps its input in a folder, and returns a command whose output depends on nothing else.
PROGRAMS: dict[str, Callable[[Path, float], Command]] = {
    "xz": _xz,
    "bzip2": _bzip2,
    "lua5.4": _lua,
    "python3": _python,
    "sqlite3": _sqlite,
    "cc1": _cc1,
}


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    output_digest: str
    messages: str


def run(command: Command, folder: Path, watcher: Watcher | None = None) -> Run:
    """The command must succeed."""
    with (folder / "output").open("w+b") as output, (folder / "errors").open("w+b") as errors:
        with (Stopwatch() as watch,
              background(*command, stdout=output, stderr=errors,
                         env=os.environ | {"PYTHONHASHSEED": "0"}) as process,
              watcher.watching(process.pid) if watcher else nullcontext()):
            status = process.wait()
        errors.seek(0)
        messages = errors.read().decode(errors="replace")
        require(status == 0,
                f"{' '.join(map(str, command))} exited with {status}:\n{tail(messages)}")
        output.seek(0)
        return Run(watch.span.seconds, watch.cpu_seconds,
                   hashlib.file_digest(output, "sha256").hexdigest(), messages)
