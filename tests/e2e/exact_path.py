"""A command's full trace equals the oracle's, and so do its counts."""

import argparse
import tempfile
from pathlib import Path

import paths
from harness import require
from stepping import Subject


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--roomy", action="store_true", help="a block is too long for a tiny cache")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="perch-test-") as folder:
        subject = Subject(Path(folder), options.command)
        recorded = subject.record()
        cramped = subject.record("--cache-size", "16M" if options.roomy else "1M")
        counted = subject.count()
        stepped = subject.step()
    require(recorded.output == stepped.output,
            f"printed {recorded.output!r} instead of {stepped.output!r}")
    expected = paths.joined(paths.only_thread(stepped.threads))
    require(expected, "the oracle saw no branch")
    paths.require_same(expected, paths.joined(paths.only_thread(recorded.threads)))
    paths.require_same(expected, paths.joined(paths.only_thread(cramped.threads)))
    paths.require_counts(expected, counted)
    print(f"{len(expected)} branches agree")


if __name__ == "__main__":
    main()
