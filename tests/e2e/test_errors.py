"""When perch cannot record, it gives a cause and a remedy, and touches nothing."""

import procfs
from harness import FAST_WINDOWS, FULL, TestCase, Word, perch_path, run
from spinner import spinning


class Errors(TestCase):
    def test_refusal_leaves_the_output_alone(self) -> None:
        self.trace.write_text("precious")
        pid = procfs.impossible_pid()
        self.assert_error(run(perch_path(), "record", "-o", self.trace, "-p", pid), str(pid))
        self.assertEqual([file.read_bytes() for file in self.folder.iterdir()], [b"precious"])

    def test_unwritable_output(self) -> None:
        witness = self.folder / "command-ran"
        for output in (self.folder / "missing" / "x.trace", self.folder):
            with self.subTest(output=output):
                result = run(perch_path(), "record", "-o", output, "--", "touch", witness)
                self.assert_error(result, output.name)
                self.assertEqual(list(self.folder.iterdir()), [])


class Usage(TestCase):
    def assert_usage_error(self, about: str, *arguments: Word) -> None:
        with self.subTest(arguments=arguments):
            result = run(perch_path(), *arguments, cwd=self.folder)
            self.assert_error(result, about, status=2)
            self.assertEqual((result.stdout, list(self.folder.iterdir())), ("", []))

    def test_bad_duration(self) -> None:
        for duration in ("", "soon", "10parsecs", "-1s", "0s", "1s5", "9" * 30 + "s", "nans"):
            self.assert_usage_error("duration|-d", "record", "-d", duration, "--", "true")

    def test_bad_pid(self) -> None:
        for pid in ("mariadbd", "", "99999999x", ",", "99999999,x"):
            self.assert_usage_error("pid|process", "record", "-p", pid)

    def test_bad_windows(self) -> None:
        self.assert_usage_error("window", "record", "--window", "2s", "--every", "1s", "--", "true")
        self.assert_usage_error("full", "record", *FULL, *FAST_WINDOWS, "--", "true")

    def test_bad_bursts(self) -> None:
        for count in ("0", "-3", "many"):
            self.assert_usage_error("burst", "record", "--burst", count, "--skip", 5, "--", "true")

    def test_bad_budget(self) -> None:
        for command in ("record", "adjust"):
            for budget in ("", "1", "%", "0%", "0.001%", "101%", "-1%", "1%%", "1e1%", "nan%"):
                self.assert_usage_error("budget", command, "--budget", budget, "true")
            self.assert_usage_error("budget", command, "--budget", "1%", *FAST_WINDOWS, "true")
        self.assert_usage_error("budget", "record", "--budget", "1%", *FULL, "true")

    def test_bad_adjustment(self) -> None:
        self.assert_usage_error("window", "adjust", "--window", "2s", "--every", "1s")
        self.assert_usage_error("together", "adjust", "--burst", 5)
        self.assert_usage_error("no-bursts", "adjust", "--burst", 5, "--skip", 5, "--no-bursts")
        self.assert_usage_error("more than one", "adjust", "a.trace", "b.trace")

    def test_bad_cache_size(self) -> None:
        for command in ("record", "run"):
            for size in ("", "M", "255K", "1025M", "4096", "-1M", "1T", "1MM", "1e3K"):
                self.assert_usage_error("cache-size", command, "--cache-size", size, "true")

    def test_run_takes_no_options_of_a_recording(self) -> None:
        self.assert_usage_error("--edges", "run", "--edges", "true")
        self.assert_usage_error("-p", "run")

    def test_no_target_or_two(self) -> None:
        self.assert_usage_error("-p|pid", "record")
        with spinning() as target:
            self.assert_usage_error("-p|pid", "record", "-p", target.pid, "--", "true")

    def test_unknown_words(self) -> None:
        self.assert_usage_error("rekord", "rekord")
        for command in ("record", "adjust", "run", "check", "clean", "info", "report", "dump",
                        "export"):
            self.assert_usage_error("--sideways", command, "--sideways")
        self.assert_usage_error("papyrus", "export", "x.trace", "--format", "papyrus")
