"""Tests perch for AArch64 from an x86-64 host."""

import argparse
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from scripts import arm64
from scripts.processes import output_of
from tests.arm64 import across, decoder

MODELS = {"max": {"cpu": "max,pauth-impdef=on", "pages": "16k"}, "a72": {"cpu": "cortex-a72"}}
PARTS = [*MODELS, "decoder", "across", "servers"]
SHORT_FORM = {
    "max": ["exact_authenticated", "exact_signals", "vector_state", "memcheck_briefly"],
    "a72": ["oracle", "exact_exclusives", "exclusive_counters", "attach_in_wait"],
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make test-arm64 ARGS=", description=__doc__)
    parser.add_argument("host_build", type=Path)
    parser.add_argument("build", type=Path, help="a folder within the source tree")
    parser.add_argument("tests", nargs="*", metavar="SUITE:NAME",
                        help="patterns (default: the oracle's, recovery, and the hazard programs)")
    parser.add_argument("--part", choices=PARTS, action="append",
                        help="max runs those tests with PAC, BTI, SVE and 16 KiB pages, and a72 "
                             "with only exclusive loads and stores (default: all parts)")
    parser.add_argument("--mode", action="append", default=[],
                        help="of the hazard programs (default: all)")
    parser.add_argument("--short", action="store_true", help="a few tests; no decoder, no servers")
    return parser.parse_intermixed_args()


def on_model(options: argparse.Namespace, model: str) -> bool:
    listing = options.build / f"tests-{model}.json"
    listing.write_text(output_of("meson", "introspect", "--tests", options.build))
    tests = [f"*:{name}" for name in SHORT_FORM[model]] if options.short else options.tests
    modes = options.mode or (["windows"] if options.short else [])
    return not arm64.in_guest("python3", "-B", "-m", "tests.arm64.guest", listing, model, *tests,
                              *(f"--mode={mode}" for mode in modes), **MODELS[model])


def soak_servers(build: Path) -> bool:
    return not arm64.in_guest("python3", "-B", "-m", "soak", "--perch", build / "perch",
                              "--killer", build / "tests/soak/kill_at_step.so",
                              "--windows=2000", "--attachments=8", "--kills=12", "--stride=0",
                              "--memchecks=2", "--jobs=1", "mariadb", "redis")


def main() -> int:
    options = parse_options()
    host, build = options.host_build.resolve(), options.build.resolve()
    options.build = build
    sysroot = arm64.cross_build(build, [] if options.short else arm64.MORE_PROGRAMS)
    parts: dict[str, Callable[[], bool]] = {
        **{model: partial(on_model, options, model) for model in MODELS},
        "decoder": lambda: decoder.agrees(host / "tests/decoder", sysroot),
        "across": lambda: across.check(host / "perch", build, None if options.short else sysroot),
        "servers": lambda: soak_servers(build),
    }
    chosen = options.part or ([*MODELS, "across"] if options.short else PARTS)
    with ThreadPoolExecutor(2) as pool:
        passed = list(pool.map(lambda name: parts[name](), chosen))
    failed = [name for name, has_passed in zip(chosen, passed) if not has_passed]
    print(f"AArch64: failed: {', '.join(failed)}" if failed else "AArch64: all parts passed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
