"""Runs a hazard program natively and under perch, and fails if it does or nothing is recorded."""

import argparse
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import paths
import tallies
from harness import (CHILDREN, FAST_WINDOWS, FULL, SLOWDOWN, Info, Word, background, names_in,
                     perch_path, require, sound_info)
from recorder import Refused
from target import WITH_CHILDREN_FOLLOWED, Target, running

BURSTS = (*FULL, "--burst", 20, "--skip", 50)
BRIEF_SECONDS = (0, 0.001, 0.01, 0.03)
BUSY_FUNCTIONS = "+".join((
    "malloc", "read", "write", "nanosleep", "sched_yield", "pthread_mutex_lock", "hazard_running",
    "hazard_work", "descend", "*throw_from", "main.descend"))
LONGEST_TRY = 5.0 * SLOWDOWN  # a slow machine gets ever longer ones, until something is recorded


@dataclass(frozen=True)
class Trial:
    command: Sequence[Word]
    trace: Path
    seconds: float

    def unmet_demands(self, target: Target, facts: Info, whole: bool) -> list[str]:
        """What the trace lacks. Only a whole one must hold what the program asked for."""
        unmet = [] if facts["branches"] else ["any branch"]
        if whole:
            if wanted := set(target.said("must-trace")):
                unmet += wanted - names_in(self.trace)
            threads = max(map(int, target.said("must-trace-threads")), default=1)
            if facts["threads"] < threads:
                unmet.append(f"{threads} threads")
        return unmet

    def record_patiently(self, target: Target, options: Sequence[Word]) -> Info:
        whole = "--full" in options and "--burst" not in options
        seconds = self.seconds
        while True:
            facts = target.record(self.trace, options, seconds)
            unmet = self.unmet_demands(target, facts, whole)
            # Not for a launch, where a runtime's whole start-up would have to be dumped first.
            if (whole and "--edges" not in options and facts["gaps"].get("writable_code")
                    and not paths.resumes_after_a_gap(self.trace)):
                unmet.append("a return to the cache")
            if not unmet:
                return facts
            require(seconds < LONGEST_TRY, f"the trace lacks {', '.join(unmet)}: {facts}")
            seconds = max(2 * seconds, 0.01)

    def attach(self, options: Sequence[Word], first: Sequence[float] = ()) -> object:
        """`first` has the lengths of brief attachments to make beforehand."""
        prefix = WITH_CHILDREN_FOLLOWED if "--children" in options else []
        with running(*prefix, *self.command) as target:
            try:
                for seconds in first:
                    target.record(self.trace, FULL, seconds)
                    target.record(self.trace, FAST_WINDOWS, seconds)
                return self.record_patiently(target, options)
            except Refused as refusal:
                if not target.said("may-refuse"):
                    raise
                target.require_released()
                return refusal

    def launch(self) -> object:
        """perch sees the program set itself up, and exit in mid-window."""
        with running(perch_path(), "record", "-q", *FULL, "-o", self.trace, "--",
                     *self.command) as target:
            target.advance(self.seconds)
            target.finish()
            facts = sound_info(self.trace)
            unmet = self.unmet_demands(target, facts, whole=True)
        require(not unmet, f"the trace lacks {', '.join(unmet)}: {facts}")
        return facts

    def patch(self) -> object:
        """Only some programs come by these probes. The others must still bear being seized."""
        with running(*self.command) as target:
            try:
                with tallies.attached(target.pid, BUSY_FUNCTIONS) as tool:
                    target.advance(self.seconds)
                    outcome = tool.interrupted()
            except Refused as refusal:
                if not target.said("may-refuse"):
                    raise
                target.require_released()
                return refusal
            target.require_released()
        return outcome

    def run(self, *options: Word) -> object:
        """With no trace, only the summary shows that a thread was in the cache."""
        messages = self.trace.with_suffix(".txt")
        try:
            with running("sh", "-c", 'exec "$@" 2>"$0"', messages, perch_path(), "run",
                         *options, "--", *self.command) as target:
                target.advance(self.seconds)
        finally:
            print(summary := messages.read_text(errors="backslashreplace"), end="")
        require(re.search(r"\b[1-9][\d,]* threads?\b", summary), "no thread ran in the cache")
        return "passed"

    def native(self) -> object:
        with running(*self.command) as target:
            target.advance(self.seconds)
            return f"{target.rounds()} rounds"


MODES: dict[str, Callable[[Trial], object]] = {
    "native": Trial.native,
    "windows": lambda trial: trial.attach(FAST_WINDOWS),
    "full": lambda trial: trial.attach(FULL),
    "bursts": lambda trial: trial.attach(BURSTS),
    "edges": lambda trial: trial.attach((*FAST_WINDOWS, "--edges", "--cache-size", "4M")),
    "attachments": lambda trial: trial.attach(FAST_WINDOWS, first=BRIEF_SECONDS),
    "launch": Trial.launch,
    "patches": Trial.patch,
    "children": lambda trial: [trial.attach((*options, *CHILDREN))
                               for options in (FULL, FAST_WINDOWS)],
}

# A pass through the modes takes just one of these, by the program's name and the pass's number.
VARIANTS: dict[str, Callable[[Trial], object]] = {
    "run": Trial.run,
    "run-patched": lambda trial: trial.run("-o", os.devnull, *tallies.tool(BUSY_FUNCTIONS)),
    "optimize": lambda trial: trial.run("-t", "optimize,restless"),
    "tools": lambda trial: trial.attach((*FAST_WINDOWS, *tallies.tool("[a-z]*[de]", "fussy"))),
    "full-edges": lambda trial: trial.attach((*FULL, "--edges")),
    "timestamps": lambda trial: trial.attach((*FULL, "--timestamps")),
    "tiny-cache": lambda trial: trial.attach((*FAST_WINDOWS, "--cache-size", "1M")),
}


def usual_modes(command: Sequence[str], number: int) -> list[str]:
    first = zlib.crc32(Path(command[-1]).name.encode())
    return [*MODES, list(VARIANTS)[(first + number) % len(VARIANTS)]]


@contextmanager
def every_core_loaded() -> Iterator[None]:
    with ExitStack() as loads:
        for _ in os.sched_getaffinity(0):
            loads.enter_context(background(sys.executable, "-c", "while True: pass"))
        yield


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, usage="%(prog)s COMMAND... [OPTIONS]",
                                     allow_abbrev=False)
    parser.add_argument("--mode", choices=MODES | VARIANTS, action="append",
                        help=f"default: all, but only one of {', '.join(VARIANTS)} at a time")
    parser.add_argument("--repeat", type=int, default=1, metavar="N")
    parser.add_argument("--seconds", type=float, default=0.15, help="of each run, at least")
    parser.add_argument("--load", action="store_true", help="keep every core busy meanwhile")
    arguments, command = parser.parse_known_args()
    if not command:
        parser.error("name a hazard program")
    arguments.command = command
    return arguments


def main() -> None:
    arguments = parse_arguments()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="perch-test-")))
        trial = Trial(arguments.command, folder / "hazard.trace", arguments.seconds)
        if arguments.load:
            stack.enter_context(every_core_loaded())
        for number in range(arguments.repeat):
            for mode in arguments.mode or usual_modes(arguments.command, number):
                print(f"{mode}:", end=" ", flush=True)
                print((MODES | VARIANTS)[mode](trial), flush=True)


if __name__ == "__main__":
    main()
