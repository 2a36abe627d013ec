"""Runs the tests of a cross build, inside the guest, where there is no Meson."""

import argparse
import json
import os
import subprocess
import sys
import time
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from scripts.run_tests import SKIPPED_CASE

USUAL = ["e2e:exact_*", "e2e:oracle", "e2e:threads", "e2e:recovery", "e2e:tools", "e2e:examples",
         "e2e:library", "e2e:shadow", "e2e:memcheck", "e2e:contention", "e2e:jit", "e2e:optimize",
         "programs:*"]
JAVA = "/usr/lib/jvm/default-java/bin"  # packages are not configured, so nothing links there


def passes(test: dict[str, Any], modes: list[str], log: Path) -> bool:
    command = test["cmd"] + (modes if test["suite"][-1].endswith("programs") else [])
    settings = {"PATH": f"{os.environ['PATH']}:{JAVA}"}
    with log.open("w+", errors="replace") as output:
        status = subprocess.call(command, env=os.environ | test["env"] | settings,
                                 cwd=test["workdir"] or log.parent.parent, stdout=output,
                                 stderr=output)
        output.seek(0)
        text = output.read()
    if status or SKIPPED_CASE.search(text):
        print(*text.splitlines()[-12:], sep="\n")
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("listing", type=Path, help="from `meson introspect --tests`")
    parser.add_argument("model")
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("--mode", action="append", default=[], help="of the hazard programs")
    options = parser.parse_intermixed_args()

    tests = {f"{test['suite'][-1].partition(':')[2]}:{test['name']}": test
             for test in json.loads(options.listing.read_text())}
    logs = options.listing.with_name(f"logs-{options.model}")
    logs.mkdir(exist_ok=True)
    outcomes = []
    for pattern in options.patterns or USUAL:
        names = [name for name in tests if fnmatch(name, pattern)]
        if not names:
            parser.error(f"no test matches {pattern}")
        for name in names:
            start = time.monotonic()
            outcomes.append(passes(tests[name], [f"--mode={mode}" for mode in options.mode],
                                   logs / f"{tests[name]['name']}.txt"))
            print(f"{options.model}: {name} {'passed' if outcomes[-1] else 'FAILED'} in "
                  f"{time.monotonic() - start:.0f} s", flush=True)
    print(f"{options.model}: {sum(outcomes)} passed, {outcomes.count(False)} failed")
    return not all(outcomes)


if __name__ == "__main__":
    sys.exit(main())
