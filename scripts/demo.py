"""Records a private MariaDB under load, while a client checks the server's answers."""

import argparse
from pathlib import Path

from scripts.auditor import running_audit
from scripts.mariadb import private_server
from scripts.perch import Perch, has_cache
from scripts.processes import require, run_script
from scripts.sysbench import running_load


def say(text: str) -> None:
    print(f"\n== {text}", flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make demo ARGS=", description=__doc__)
    parser.add_argument("--perch", type=Path, required=True, help="the executable")
    parser.add_argument("--seconds", type=float, default=5, help="of each phase (default: 5)")
    parser.add_argument("--full", action="store_true", help="record every branch, not windows")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    perch = Perch(options.perch.resolve())
    mode = ["--full"] if options.full else []

    say("Starting a private MariaDB, under sysbench oltp_read_write")
    with (private_server() as server, running_load(server, "oltp_read_write") as load,
          running_audit(server) as auditor):
        trace = server.folder / "mariadb.trace"
        say("Measuring its native throughput")
        rates = {"before": load.throughput(options.seconds)}

        say(" ".join(["perch record", *mode, f"-p {server.pid}"]))
        with perch.attached(server.pid, trace, *mode):
            rates["during"] = load.throughput(options.seconds)
        require(not has_cache(server.pid), "perch left its cache in the server")
        say("Measuring again, now that perch has left")
        rates["after"] = load.throughput(options.seconds)

        for command in ("info", "report"):
            say(f"perch {command}")
            print(perch.run(command, trace), end="")
        info = perch.info(trace)
        require(info.branches > 0 and info.bad_segments == 0, f"the trace is unsound: {info}")

    say("Throughput")
    for phase, rate in rates.items():
        print(f"{phase:8}{rate:8,.0f} transactions/s {rate / rates['before']:6.0%}")
    print(f"\nAll {auditor.answers:,} checked answers were right, and sysbench met no error.\n"
          "The server has shut down cleanly, and its files are gone.")


if __name__ == "__main__":
    run_script(main)
