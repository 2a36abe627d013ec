"""Measures how much faster perch's profiles make programs, beside other profiles."""

import argparse
import json
import os
from pathlib import Path

from bench.pgo import postgresql, sqlite
from scripts.perch import Perch
from scripts.processes import run_script, scratch_folder

SUBJECTS = {"postgresql": (postgresql.prepare, postgresql.measure),
            "sqlite": (sqlite.prepare, sqlite.measure)}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench-pgo ARGS=", description=__doc__)
    add = parser.add_argument
    add("--perch", type=Path, default=Path("build/perch"), help="the executable")
    add("--only", choices=SUBJECTS, help="default: both")
    add("--rounds", type=int, default=40, help="of about a second for each build (default: 40)")
    add("--folder", type=Path, help="keep sources and builds here, where any user can reach them")
    add("--again", action="store_true", help="only time the builds that --folder has")
    add("--json", type=Path, metavar="FILE", help="save figures and samples here")
    options = parser.parse_args()
    if options.rounds < 2 or (options.again and not options.folder):
        parser.error("--rounds must be at least 2, and --again needs --folder")
    return options


def main() -> None:
    options = parse_options()
    perch = Perch(options.perch.resolve())
    results = {}
    with scratch_folder() as scratch:
        scratch.chmod(0o755)
        os.environ["XDG_CACHE_HOME"] = str(scratch)
        for name in [options.only] if options.only else SUBJECTS:
            prepare, measure = SUBJECTS[name]
            folder = (options.folder or scratch).resolve() / name
            folder.mkdir(parents=True, exist_ok=True)
            if not options.again:
                prepare(perch, folder)
            results[name] = measure(perch, folder, options.rounds)
    if options.json:
        options.json.write_text(json.dumps(results) + "\n")


if __name__ == "__main__":
    run_script(main)
