"""A trace from either CPU reads alike on the other, and BOLT takes a profile of AArch64 code."""

import argparse
import json
import re
import shutil
import subprocess
from pathlib import Path

from scripts import arm64
from scripts.mariadb import SERVER, private_server
from scripts.processes import Word
from scripts.sysbench import running_load

SELL, REFUND = "_ZN4shop4sellEj", "_ZN4shop6refundEj"


def _output_of(*command: Word) -> str:
    return subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True,
                          check=True).stdout


def _readings(perch: Path, folder: Path) -> str:
    """Inlined frames come from debug files, which only one machine may have."""
    reports = [json.loads(_output_of(perch, "report", folder / f"{cpu}.trace", "--json"))
               for cpu in ("host", "guest")]
    for branch in (branch for report in reports for branch in report["branches"]):
        del branch["inlined"]
    return json.dumps(reports)


def _bolt(perch: Path, trace: Path, executable: Path) -> str | None:
    """Returns BOLT's own form of the profile, unless it has found fault with it."""
    export, fdata = trace.with_suffix(".pa"), trace.with_suffix(".fdata")
    _output_of(perch, "export", trace, "--format=bolt", "--module", executable, "-o", export)
    log = _output_of("llvm-bolt-19", "-aggregate-only", "--allow-stripped", "-pa", "-p", export,
                     "-o", fdata, executable)
    mismatches = re.findall(r"traces mismatching disassembled function contents: (\d+)", log)
    print(f"BOLT finds {len(fdata.read_text().splitlines())} edges in {executable.name}, and "
          f"{', '.join(mismatches)} mismatches", flush=True)
    return fdata.read_text() if mismatches == ["0"] else None


def _has_exact_calls(profile: str | None) -> bool:
    calls = {callee: int(count) for callee, count in
             re.findall(rf"(?m)^1 \S+ \w+ 1 ({SELL}|{REFUND}) 0 0 (\d+)$", profile or "")}
    return calls == {SELL: 900_000, REFUND: 100_000}


def check(perch: Path, build: Path, sysroot: Path | None) -> bool:
    """With the guest's root, MariaDB is tried too."""
    folder = build / "across"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    _output_of(perch, "record", "-q", "--full", "-o", folder / "host.trace", "--", "true")
    if arm64.in_guest("python3", "-B", "-m", __name__, build, *(["--mariadb"] if sysroot else [])):
        return False
    reads_alike = _readings(perch, folder) == (folder / "readings").read_text()
    print(f"both CPUs read both traces {'alike' if reads_alike else 'DIFFERENTLY'}", flush=True)
    return (reads_alike
            and _has_exact_calls(_bolt(perch, folder / "guest.trace", build / "tests/e2e/biased"))
            and (not sysroot or bool(_bolt(perch, folder / "mariadb.trace",
                                           sysroot / SERVER.relative_to("/")))))


def guests_part() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("build", type=Path)
    parser.add_argument("--mariadb", action="store_true")
    options = parser.parse_args()
    perch, folder = options.build / "perch", options.build / "across"
    _output_of(perch, "record", "-q", "--full", "-o", folder / "guest.trace", "--",
               options.build / "tests/e2e/biased")
    (folder / "readings").write_text(_readings(perch, folder))
    if options.mariadb:
        with private_server() as server, running_load(server, "oltp_read_write", warm_up=20):
            _output_of(perch, "record", "-q", "--full", "-d", "20s", "-o", folder / "mariadb.trace",
                       "-p", server.pid)


if __name__ == "__main__":
    guests_part()
