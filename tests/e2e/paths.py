"""Threads' paths, as `perch dump --raw` and the oracle print them."""

import subprocess
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest
from pathlib import Path

from harness import background, perch, perch_path, require, run

KINDS = {"taken", "not-taken", "jump", "call", "ijump", "icall", "return"}
LONGEST_SEQUENCE = 128  # bytes from a load-exclusive to its store


@dataclass(frozen=True, slots=True)
class Branch:
    kind: str
    source: int
    destination: int
    target: int | None = field(default=None, compare=False)  # known only to the oracle
    retries: int = field(default=0, compare=False)  # likewise: it follows a store-exclusive

    def __str__(self) -> str:
        return f"{self.kind} {self.source:x} {self.destination:x}"


@dataclass(frozen=True, slots=True)
class Edge:
    address: int
    reason: str


@dataclass
class Stretch:
    """An unbroken part of a path. The oracle's have no edges."""

    start: Edge | None = None
    branches: list[Branch] = field(default_factory=list)
    end: Edge | None = None


Threads = dict[int, list[Stretch]]


def parse(text: str) -> Threads:
    threads: Threads = {}
    stretches: list[Stretch] = []
    for line in text.splitlines():
        word, *fields = line.split()
        if word == "thread":
            stretches = threads.setdefault(int(fields[0]), [])
        elif word == "start":
            stretches.append(Stretch(start=Edge(int(fields[0], 16), fields[1])))
        elif word == "end":
            stretches[-1].end = Edge(int(fields[0], 16), fields[1])
        else:
            require(word in KINDS, f"not a line of a dump: {line!r}")
            if not stretches:
                stretches.append(Stretch())
            stretches[-1].branches.append(Branch(word, *(int(text, 16) for text in fields)))
    return threads


def dump(trace: Path) -> Threads:
    return parse(perch("dump", "--raw", trace))


def counts(trace: Path) -> Counter[Branch]:
    """Of all threads in a trace of edges."""
    found: Counter[Branch] = Counter()
    for kind, *fields in map(str.split, perch("dump", "--raw", trace).splitlines()):
        if kind != "thread":
            source, destination, count = fields
            found[Branch(kind, int(source, 16), int(destination, 16))] += int(count)
    return found


def _retries(stepped: list[Branch]) -> dict[int, list[Branch]]:
    """Any interrupt fails a store-exclusive, so how often it is tried is up to chance. Gives the
    branches of one more try, by the source of the first, which tests the store's status."""
    found = {}
    for before, success in pairwise(stepped):
        if not success.retries or success.target is None:
            continue
        failure = (Branch("not-taken", success.source, success.source + 4)
                   if success.kind == "taken" else Branch("taken", success.source, success.target))
        end = success.source if failure.kind == "taken" else failure.destination + LONGEST_SEQUENCE
        is_within = failure.destination <= before.source < end
        found[success.source] = [failure, before] if is_within else [failure]
    return found


def _without_retries(path: list[Branch], retries: dict[int, list[Branch]]) -> list[Branch]:
    kept: list[Branch] = []
    for branch in path:
        retry = retries.get(branch.source, [])
        if retry and kept[-len(retry):] == retry:
            del kept[-len(retry):]
        kept.append(branch)
    return kept


def require_counts(path: list[Branch], counted: Counter[Branch]) -> None:
    expected = Counter(path)
    for retry in _retries(path).values():
        for counts in (expected, counted):
            counts.subtract(dict.fromkeys(retry, counts[retry[0]]))
    wrong = [f"{branch}: {counted[branch]} and not {expected[branch]}"
             for branch in expected | counted if counted[branch] != expected[branch]]
    require(not wrong, f"{len(wrong)} counts are wrong, such as {wrong[:5]}")


def resumes_after_a_gap(trace: Path) -> bool:
    """Works on traces that are too long to parse."""
    with background(perch_path(), "dump", "--raw", trace, stdout=subprocess.PIPE) as dumper:
        return run("grep", "-q", "^start .* gap$", input=None, stdin=dumper.stdout).returncode == 0


def only_thread(threads: Threads) -> list[Stretch]:
    require(len(threads) == 1, f"expected one thread, not {list(threads)}")
    return next(iter(threads.values()))


def joined(stretches: list[Stretch]) -> list[Branch]:
    return [branch for stretch in stretches for branch in stretch.branches]


def through(function: range, path: list[Branch]) -> list[Branch]:
    """The part of a path from its first branch in a function to its last."""
    inside = [index for index, branch in enumerate(path) if branch.source in function]
    return path[inside[0]:inside[-1] + 1] if inside else []


def require_same(expected: list[Branch], recorded: list[Branch]) -> None:
    """Fails with the surroundings of the first difference."""
    if retries := _retries(expected):
        expected, recorded = (_without_retries(path, retries) for path in (expected, recorded))
    pairs = list(zip_longest(expected, recorded))
    for index, (left, right) in enumerate(pairs):
        if left != right:
            rows = [("oracle", "perch"), *pairs[max(0, index - 6):index + 4]]
            table = "\n".join(f"  {a!s:40}{' ' if a == b else '|'} {b}" for a, b in rows)
            raise AssertionError(f"paths of {len(expected)} and {len(recorded)} branches part "
                                 f"at branch {index}:\n{table}")
