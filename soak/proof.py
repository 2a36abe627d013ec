"""Has perf, which owes perch nothing, say how much of a server's time is spent in the cache."""

from bench.meters import cache_share, perf_command
from scripts.processes import SLOWDOWN, Failure, output_of, require
from soak import tree, watchdog
from soak.results import Result
from soak.subject import Subject

LEAST_SHARE = 0.99
SAMPLES_A_SECOND = 10_000 // SLOWDOWN
ATTEMPT_SECONDS = (1, 3, 9, 27)
PERF_STARTS = 10


def _sample(subject: Subject, seconds: int) -> float:
    """perf refuses to start if one of the processes has just ended."""
    server = subject.server
    samples = server.folder / "perf.data"
    for _ in range(PERF_STARTS):
        if subject.species.has_workers:
            scope = ["-p", ",".join(map(str, tree.family(server.pid)))]
        else:
            scope = ["-p", str(server.pid), "--no-inherit"]
        try:
            output_of(*perf_command(samples, f"--freq={SAMPLES_A_SECOND}", *scope, "--",
                                    "sleep", seconds))
            return cache_share(samples)
        except Failure as failure:
            refusal = failure
    raise refusal


def _measure(subject: Subject) -> float:
    """At first threads mostly wait for translation, so a later, longer sample overrules."""
    for seconds in ATTEMPT_SECONDS:
        share = _sample(subject, seconds)
        if share >= LEAST_SHARE:
            break
    return share


def run(subject: Subject, result: Result) -> None:
    watchdog.feed()
    with subject.recording("--full") as recorder:
        subject.wait_until_attached(recorder)
        subject.server.check()
        share = _measure(subject)
        recorder.interrupt()
        recorder.require_success()
    subject.require_released()
    info = subject.read_whole_trace()
    result.cache_share, result.gaps = share, info.gaps
    require(share >= LEAST_SHARE, f"only {share:.2%} of the samples fell in the cache")
    require((len(info.processes) > 1) == subject.species.has_workers,
            f"the trace has the wrong processes: {info.processes}")
