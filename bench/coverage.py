"""Has perf show that the target ran in the cache, since running natively would pass any row."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE

from bench import programs
from bench.estimates import Estimate
from bench.meters import perf_command, perf_problem
from bench.modes import launcher, leaves_trace
from bench.results import Omission, Results, Samples
from bench.rig import Rig, progress
from bench.summary import Summary, table
from bench.windows import windows_of
from scripts.perch import CACHE_NAME
from scripts.processes import HANG_SECONDS, Word, background, output_of, require

LEAST_SHARE = 0.99


@dataclass(frozen=True)
class Coverage:
    subject: str
    samples: int
    in_cache: int
    gaps: dict[str, int]

    @property
    def share(self) -> float:
        return self.in_cache / max(1, self.samples)


def _sampler(rig: Rig, pids: Iterable[int], frequency: int) -> list[Word]:
    """What to put before a command. It samples the processes, or else the command."""
    scope = ",".join(map(str, pids))
    return perf_command(rig.samples, f"--freq={frequency}", "--clockid=monotonic",
                        *(["-p", scope] if scope else []), "--")


def sample(rig: Rig, command: Sequence[Word], pids: Iterable[int] = (),
           frequency: int = 2000) -> str:
    """Runs a perch command under perf, and gives what it wrote to standard error."""
    return programs.run([*_sampler(rig, pids, frequency), *command], rig.folder).messages


@contextmanager
def sampling(rig: Rig, pids: Iterable[int]) -> Iterator[None]:
    """For the length of the block. perf starts `cat` once it samples, and ends with it."""
    with background(*_sampler(rig, pids, 10_000), "cat", stdin=PIPE, stdout=PIPE) as perf:
        assert perf.stdin and perf.stdout
        print(file=perf.stdin, flush=True)
        require(perf.stdout.readline(), "perf did not start")
        yield
        perf.communicate(timeout=HANG_SECONDS)


def _samples(rig: Rig, *options: str) -> list[tuple[float, bool]]:
    """The time of each, and whether it fell in the cache."""
    lines = output_of("perf", "script", "-i", rig.samples, "--fields=time,ip,dso", *options)
    return [(float(line.partition(":")[0]), CACHE_NAME in line) for line in lines.splitlines()]


def _gaps_of_run(messages: str) -> dict[str, int]:
    """`perch run` leaves no trace, and its summary has only their number."""
    counts = re.findall(r"([\d,]+) gaps?\b", messages)
    require(counts, f"perch run did not count its gaps:\n{messages}")
    count = int(counts[-1].replace(",", ""))
    return {"of any reason": count} if count else {}


def require_whole(messages: str) -> None:
    """A timed run that ran natively for a while, or dropped steps, must not count."""
    require(not re.search(r"\b[1-9][\d,]* (gaps?|loss(es)?)\b", messages),
            f"perch had gaps or losses:\n{messages}")


def of_command(rig: Rig, subject: str, mode: str, command: Sequence[Word]) -> Coverage:
    """All of the program's life counts."""
    messages = sample(rig, [*launcher(rig, mode), *command])
    hits = [hit for _, hit in _samples(rig, f"--comms={Path(str(command[0])).name}")]
    gaps = rig.perch.info(rig.trace).gaps if leaves_trace(mode) else _gaps_of_run(messages)
    return Coverage(subject, len(hits), sum(hits), gaps)


def of_family(rig: Rig, subject: str, mode: str, command: Sequence[Word]) -> Coverage:
    """Likewise for one whose threads have names of their own: all but perch's count."""
    sample(rig, [*launcher(rig, mode), *command])
    lines = output_of("perf", "script", "-i", rig.samples, "--fields=comm,ip,dso").splitlines()
    hits = [CACHE_NAME in line for line in lines if not line.lstrip().startswith("perch")]
    return Coverage(subject, len(hits), sum(hits), rig.perch.info(rig.trace).gaps)


def of_windows(rig: Rig, subject: str, which: slice = slice(None)) -> Coverage:
    """From the last samples and the last trace."""
    windows = windows_of(rig.trace)[which]
    hits = [hit for time, hit in _samples(rig) if any(time in window for window in windows)]
    return Coverage(subject, len(hits), sum(hits), rig.perch.info(rig.trace).gaps)


def of_run(rig: Rig, subject: str, seconds: float, messages: str) -> Coverage:
    """No trace has its window. The first sample in the cache comes a little after the start."""
    samples = _samples(rig)
    start = min((time for time, hit in samples if hit), default=0)
    hits = [hit for time, hit in samples if start <= time < start + 0.95 * seconds]
    return Coverage(subject, len(hits), sum(hits), _gaps_of_run(messages))


def pooled(parts: Sequence[Coverage]) -> Coverage:
    gaps = Counter[str]()
    for each in parts:
        gaps.update(each.gaps)
    return Coverage(parts[0].subject, sum(each.samples for each in parts),
                    sum(each.in_cache for each in parts), dict(gaps))


def if_wanted(rig: Rig, measure: Callable[[], Iterable[Coverage]]) -> Samples:
    """Sampling takes time too, so it has runs of its own."""
    if rig.choices.timing_only:
        return
    if problem := perf_problem(rig.folder):
        yield Omission(f"The share of time in the cache is left out, because {problem}.")
    else:
        progress("sampling the target")
        yield from measure()


def gaps_text(gaps: dict[str, int]) -> str:
    return ", ".join(f"{reason} {count}" for reason, count in Counter(gaps).most_common()) or "none"


def summarise(results: Results, row: str, summary: Summary) -> None:
    measure = "samples in the cache, least share"
    coverages = results.of(row, Coverage)
    if not coverages:
        summary.unmeasured(measure, "no samples")
        return
    summary.say(table(("during windows", "user-mode samples", "in the cache", "gaps"),
                      *((each.subject, str(each.samples), f"{each.share:.2%}", gaps_text(each.gaps))
                        for each in coverages)))
    summary.at_least(measure, LEAST_SHARE, Estimate(min(each.share for each in coverages)), ".2%")
