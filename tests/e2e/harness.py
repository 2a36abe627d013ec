"""Runs perch and the test programs.

Meson names the executable in PERCH, and the folders of the programs in PROGRAMS.
"""

import atexit
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, TypedDict, cast

Word = str | int | Path
Result = subprocess.CompletedProcess[str]
Process = subprocess.Popen[str]

SLOWDOWN = int(os.environ.get("TEST_SLOWDOWN", 1))  # of an emulated machine
HANG_SECONDS = 60 * SLOWDOWN
SOURCES = Path(__file__).resolve().parent / "programs"
FULL = ("--full",)
FAST_WINDOWS = ("--window", "5ms", "--every", "15ms")
CHILDREN = ("--children",)
NOBODY, SOMEBODY = 65534, 65533
AS_NOBODY = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")

# A test that is told to end, as on a time-out, first ends what it has started.
signal.signal(signal.SIGTERM, signal.default_int_handler)

# The lists of hot code that perch keeps must not reach the user's, nor come from an earlier test.
os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(prefix="perch-test-cache-")
atexit.register(shutil.rmtree, os.environ["XDG_CACHE_HOME"], ignore_errors=True)


class Info(TypedDict):
    """What the tests use of `perch info --json`."""

    windows: int
    threads: int
    branches: int
    lost: int
    bad_segments: int
    max_pause_us: int
    gaps: dict[str, int]
    complete: bool


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise AssertionError(complaint)


def require_root() -> None:
    require(os.geteuid() == 0, "cannot run: this test needs root")


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + HANG_SECONDS
    while not condition():
        require(time.monotonic() < deadline, f"hang: waited {HANG_SECONDS} s until {what}")
        time.sleep(0.002)


def perch_path() -> Path:
    return Path(os.environ["PERCH"]).resolve()


def program(name: str) -> Path:
    (found,) = (path for folder in os.environ["PROGRAMS"].split(":")
                if (path := Path(folder, name)).exists())
    return found.resolve()


def preloading(library: Path) -> tuple[Word, ...]:
    """A prefix for a command."""
    return ("env", f"LD_PRELOAD={library}")


def run(*command: Word, **options: Any) -> Result:
    """Runs a command to its end. The options are those of subprocess.run."""
    defaults: dict[str, Any] = {
        "input": "", "timeout": HANG_SECONDS, "errors": "backslashreplace",
    }
    return subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          **(defaults | options))


def succeed(*command: Word, **options: Any) -> Result:
    result = run(*command, **options)
    require(result.returncode == 0,
            f"{' '.join(result.args)} exited with {result.returncode}:\n{result.stderr}")
    return result


def output_of(*command: Word, **options: Any) -> str:
    return succeed(*command, **options).stdout


def perch(*arguments: Word, **options: Any) -> str:
    return output_of(perch_path(), *arguments, **options)


def info_and_warnings(trace: Path) -> tuple[Info, str]:
    result = succeed(perch_path(), "info", trace, "--json")
    facts = json.loads(result.stdout)
    return cast(Info, {key: facts[key] for key in Info.__annotations__}), result.stderr


def sound_info(trace: Path) -> Info:
    """Describes a trace that must be whole and must replay."""
    facts, warnings = info_and_warnings(trace)
    require(facts["complete"] and facts["bad_segments"] == 0 and not warnings,
            f"the trace is unsound: {facts}\n{warnings}")
    return facts


def branches_by(key: Literal["pid", "tid"], trace: Path) -> dict[int, int]:
    """How many branches each process or thread has, if it has any."""
    counts: Counter[int] = Counter()
    for thread in json.loads(perch("info", trace, "--json"))["thread_list"]:
        counts[thread[key]] += thread["branches"]
    return dict(+counts)


def processes_in(trace: Path) -> set[int]:
    return {process["pid"] for process in json.loads(perch("info", trace, "--json"))["processes"]}


def report(trace: Path) -> dict[str, list[dict[str, Any]]]:
    return cast(dict[str, list[dict[str, Any]]], json.loads(perch("report", trace, "--json")))


def names_in(trace: Path) -> set[str]:
    """The symbols that ran, and the base names of their modules."""
    return {Path(function[key]).name for function in report(trace)["functions"]
            for key in ("symbol", "module") if function[key]}


def complaint_of(stderr: str) -> str:
    """Returns the cause of an error and its remedy, both of which must be there."""
    lines = stderr.splitlines()
    for cause, remedy in zip(lines, lines[1:]):
        if cause.startswith("perch: ") and remedy.strip():
            return f"{cause}\n{remedy}"
    raise AssertionError(f"no cause and remedy in {stderr!r}")


@contextmanager
def background(*command: Word, **options: Any) -> Iterator[Process]:
    """Starts a command in a process group of its own, which does not outlive the block."""
    words = [str(word) for word in command]
    with subprocess.Popen(words, text=True, process_group=0, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def folded(trace: Path, *options: Word) -> dict[tuple[str, ...], int]:
    """Maps each stack, from its root, to the instructions that were recorded in its last frame."""
    text = perch("export", trace, "--format=folded", "--unscaled", "-o-", *options)
    return {tuple(stack.split(";")): int(count)
            for stack, _, count in (line.rpartition(" ") for line in text.splitlines())}


def edges_in(*arguments: Word, scaled: bool = False) -> Counter[tuple[str, ...]]:
    """Every edge of the main module that `perch export` finds with these arguments.

    Those from and to other modules are added up, and so rounded, in different orders when scaled.
    """
    text = perch("export", *arguments, "--format=bolt", *["--unscaled"] * (not scaled), "-o-")
    edges = Counter[tuple[str, ...]]()
    for kind, source, target, count, *_ in map(str.split, text.splitlines()):
        if kind == "B" and not (scaled and "X:0" in (source, target)):
            edges[source, target] += int(count)
    return edges


def line_of(source: str, text: str) -> int:
    """The first line of a test program that has the text."""
    return 1 + [text in line for line in (SOURCES / source).read_text().splitlines()].index(True)


def symbols(executable: Path) -> dict[str, range]:
    """Maps names to ELF addresses. A label without a size gives an empty range."""
    found = {}
    for line in output_of("nm", "--defined-only", "--format=posix", executable).splitlines():
        name, _, start, *size = line.split()
        found[name] = range(int(start, 16), int(start, 16) + int(size[0] if size else "0", 16))
    return found


class TestCase(unittest.TestCase):
    """A test with a folder of its own."""

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="perch-test-")))
        self.trace = self.folder / "test.trace"

    def copy(self, executable: Path) -> Path:
        """Puts a copy in the test's folder, where any user can run it and write files."""
        self.folder.chmod(0o1777)
        return Path(shutil.copy(executable, self.folder))

    def build(self, source: str | Path, *flags: Word, compiler: str | None = None) -> Path:
        path = SOURCES / source
        executable = self.folder / path.stem
        output_of(compiler or ("c++" if path.suffix == ".cc" else "cc"), "-O2", "-D_GNU_SOURCE",
                  "-Wl,--build-id", *flags, path, "-o", executable)
        return executable

    def export(self, form: str, *options: Word) -> Path:
        path = self.folder / f"export.{form}"
        perch("export", self.trace, "--format", form, "-o", path, *options)
        return path

    def record(self, *command: Word, options: Sequence[Word] = FULL) -> str:
        """Records a command that must succeed, and returns its output."""
        return perch("record", "-o", self.trace, *options, "--", *command)

    def assert_error(self, result: Result, about: str, status: int = 1) -> None:
        """`about` is a pattern for the cause or the remedy."""
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertRegex(complaint_of(result.stderr), f"(?i){about}")
