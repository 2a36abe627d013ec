"""Every command explains itself, with examples."""

from harness import TestCase, perch

FILTERS = ["--module", "--function", "--thread", "--from", "--to"]
OPTIONS: dict[str, list[str]] = {
    "record": ["-p", "-o", "-d", "-q", "--full", "--window", "--every", "--burst", "--skip",
               "--children", "--budget", "--no-bursts", "--edges", "--cache-size", "--cold",
               "--timestamps", "--references", "--jit"],
    "adjust": ["-p", "--budget", "--window", "--every", "--burst", "--skip", "--no-bursts"],
    "run": ["-p", "-d", "-q", "--children", "--cache-size", "--cold"],
    "probe": ["-e", "-c", "-p", "-o", "-d", "--children", "--strlen", "--budget"],
    "adapt": ["-p", "-d", "--children", "--budget", "--rule", "--beta", "--replay", "--json"],
    "check": ["-p", "--children"],
    "clean": ["-p", "--children"],
    "agent": ["--exe", "--pid-file", "--cgroup", "--period", "--max-disk", "--clickhouse"],
    "info": ["--json", *FILTERS],
    "report": ["--json", "--paths", "--latency", "--streams", "--annotate", "--html", *FILTERS],
    "dump": ["--raw", *FILTERS],
    "export": ["--format", "-o", "--unscaled", "--clickhouse", *FILTERS],
    "merge": ["-o", *FILTERS],
    "diff": ["--json", *FILTERS],
    "repair-afdo": [],
}


class Help(TestCase):
    def test_overview_lists_the_commands(self) -> None:
        overview = perch("--help")
        for command in OPTIONS:
            self.assertRegex(overview, rf"(?m)^\s+{command}\b")

    def test_commands_have_options_and_examples(self) -> None:
        for command, options in OPTIONS.items():
            with self.subTest(command=command):
                text = perch(command, "--help")
                self.assertRegex(text, rf"(?is)examples?\b.*perch {command}\b")
                for option in options:
                    self.assertRegex(text, rf"(?<![\w-]){option}\b")

    def test_version(self) -> None:
        self.assertRegex(perch("--version"), r"^perch \d+\.\d+\.\d+")
