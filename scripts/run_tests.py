"""Runs the unit tests in a sanitized Meson build and the others in a plain one, and adds them up.

A test that skips itself, or any of its cases, has failed: it has shown nothing.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

SKIPPED_CASE = re.compile(r"^\[  SKIPPED \]|^OK \(.*skipped=", re.MULTILINE)  # cmocka, unittest
SANITIZER_OPTIONS = {"UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"}


def run_tests(build: Path, *selection: str) -> list[tuple[str, bool]]:
    """Returns the name of each test, and whether it passed."""
    log = build / "meson-logs" / "testlog.json"
    log.unlink(missing_ok=True)
    status = subprocess.call(["meson", "test", "-C", str(build), "--print-errorlogs", *selection],
                             env=os.environ | SANITIZER_OPTIONS)
    outcomes = []
    for line in log.read_text().splitlines() if log.exists() else []:
        test = json.loads(line)
        skipped = SKIPPED_CASE.search(f"{test['stdout']}\n{test.get('stderr', '')}")
        outcomes.append((f"{build.name}: {test['name']}", test["result"] == "OK" and not skipped))
    if not outcomes or (status != 0 and all(passed for _, passed in outcomes)):
        outcomes.append((f"{build.name}: building and running the tests", False))
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("sanitized_build", type=Path)
    options = parser.parse_args()

    outcomes = (run_tests(options.sanitized_build, "--suite", "unit")
                + run_tests(options.build, "--no-suite", "unit"))
    failed = [name for name, passed in outcomes if not passed]
    for name in failed:
        print(f"failed or skipped: {name}")
    print(f"{len(outcomes) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
