"""perch record -- CMD"""

import signal
import stat

import paths
from harness import (FAST_WINDOWS, Result, TestCase, Word, names_in, perch, perch_path, program,
                     run, sound_info, succeed, symbols)


class Launch(TestCase):
    def launch(self, *command: Word, input: str = "") -> Result:
        return run(perch_path(), "record", "--full", "-o", self.trace, "--", *command, input=input)

    def test_passes_on_input_and_output(self) -> None:
        result = self.launch("sh", "-c", "echo complaint >&2; exec tr a-z A-Z", input="one\ntwo\n")
        self.assertEqual((result.returncode, result.stdout), (0, "ONE\nTWO\n"))
        self.assertIn("complaint\n", result.stderr)

    def test_passes_on_exit_status(self) -> None:
        for status in (0, 1, 42, 255):
            with self.subTest(status=status):
                self.assertEqual(self.launch("sh", "-c", f"exit {status}").returncode, status)
                self.assertGreater(sound_info(self.trace)["branches"], 0)

    def test_passes_on_death_by_signal(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            with self.subTest(signal=number.name):
                result = self.launch("sh", "-c", f"kill -{number.value} $$")
                self.assertEqual(result.returncode, 128 + number)
                self.assertGreater(sound_info(self.trace)["branches"], 0)

    def test_command_not_found(self) -> None:
        self.assert_error(self.launch("no-such-command"), "no-such-command", status=127)

    def test_command_not_executable(self) -> None:
        text = self.folder / "notes.txt"
        text.write_text("not a program\n")
        self.assert_error(self.launch(text), "notes.txt", status=126)

    def test_command_inherits_nothing_of_perch(self) -> None:
        for probe in (["env"], ["ls", "/proc/self/fd"],
                      ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]):
            with self.subTest(probe=probe[0]):
                self.assertEqual(self.record(*probe), run(*probe).stdout)

    def test_options_after_the_dashes_are_the_commands(self) -> None:
        self.assertEqual(self.record("printf", "%s,", "--help", "-p", "--"), "--help,-p,--,")

    def test_children_run_natively(self) -> None:
        output = self.record("sh", "-c", "cat /proc/self/status /proc/self/maps; true")
        self.assertIn("TracerPid:\t0\n", output)
        self.assertNotIn("memfd:perch", output)
        self.assertEqual(sound_info(self.trace)["threads"], 1)

    def test_command_outlives_the_duration(self) -> None:
        result = run(perch_path(), "record", "-d", "50ms", "-o", self.trace, "--",
                     "sh", "-c", "sleep 0.5; echo done; exit 3")
        self.assertEqual((result.returncode, result.stdout), (3, "done\n"))
        sound_info(self.trace)

    def test_whole_path_runs_from_entry_to_exit(self) -> None:
        self.record(program("known_path"))
        labels = symbols(program("known_path"))
        (stretch,) = paths.only_thread(paths.dump(self.trace))
        self.assertEqual(stretch.start, paths.Edge(labels["_start"].start, "thread"))
        assert stretch.end
        self.assertEqual(stretch.end.reason, "thread")
        self.assertGreater(stretch.end.address, labels["finish"].start)

    def test_windows_leave_the_result_alone(self) -> None:
        self.assertEqual(self.record(program("biased"), options=FAST_WINDOWS), "1700000\n")
        self.assertGreater(sound_info(self.trace)["windows"], 0)

    def test_periodic_load_cannot_hide(self) -> None:
        self.record(program("phases"), options=["--window", "2ms", "--every", "40ms"])
        called = {branch.destination
                  for branch in paths.joined(paths.only_thread(paths.dump(self.trace)))}
        phases = {name: place.start for name, place in symbols(program("phases")).items()
                  if name.startswith("phase_")}
        self.assertEqual(len(phases), 4)
        self.assertEqual([name for name, start in phases.items() if start not in called], [])

    def test_command_lowers_its_address_space_limit(self) -> None:
        self.record(program("lowers_limit"))
        self.assertIn("allocate_under_limit", names_in(self.trace))

    def test_command_with_thread_sanitizer(self) -> None:
        if any(run(program("sanitized")).returncode for _ in range(10)):
            self.skipTest("this kernel randomises addresses more than ThreadSanitizer can bear")
        self.assertEqual(self.record(program("sanitized")), "started\n")
        self.assertGreater(sound_info(self.trace)["branches"], 0)

    def test_summary_names_the_next_command(self) -> None:
        self.assertRegex(self.launch("true").stderr, f"perch report .*{self.trace.name}")

    def test_quiet(self) -> None:
        result = run(perch_path(), "record", "-q", "-o", self.trace, "--", "true")
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "", ""))


class OutputFile(TestCase):
    def test_default_name_and_mode(self) -> None:
        perch("record", "--", "true", cwd=self.folder, umask=0)
        (trace,) = self.folder.iterdir()
        self.assertEqual((trace.name, stat.S_IMODE(trace.stat().st_mode)), ("perch.trace", 0o600))

    def test_existing_file_is_kept(self) -> None:
        old = self.folder / f"{self.trace.name}.old"
        self.trace.write_text("precious")
        self.trace.chmod(0o644)
        self.record("true")
        self.assertEqual(old.read_text(), "precious")
        self.assertEqual(stat.S_IMODE(self.trace.stat().st_mode), 0o600)

        first = sound_info(self.trace)
        self.record(program("known_path"))
        self.assertEqual(sound_info(old), first)
        self.assertNotEqual(sound_info(self.trace), first)

    def test_failed_launch_leaves_existing_files(self) -> None:
        files = {self.trace: b"precious", self.folder / f"{self.trace.name}.old": b"older"}
        for file, content in files.items():
            file.write_bytes(content)
        result = run(perch_path(), "record", "-o", self.trace, "--", "no-such-command")
        self.assert_error(result, "no-such-command", status=127)
        self.assertEqual({file: file.read_bytes() for file in self.folder.iterdir()}, files)

    def test_link_to_a_file_with_data_is_refused(self) -> None:
        link = self.folder / "link"
        link.symlink_to(self.trace)
        self.trace.write_text("precious")
        self.assert_error(run(perch_path(), "record", "-o", link, "--", "true"), "symbolic link")
        self.assertEqual(set(self.folder.iterdir()), {link, self.trace})
        self.assertEqual((link.readlink(), self.trace.read_text()), (self.trace, "precious"))

    def test_link_to_redirected_standard_output(self) -> None:
        link = self.folder / "stdout"
        link.symlink_to("/proc/self/fd/1")
        succeed("sh", "-c", 'exec "$@" >"$0"', self.trace,
                perch_path(), "record", "--full", "-o", link, "--", "true")
        self.assertEqual(set(self.folder.iterdir()), {link, self.trace})
        self.assertEqual(str(link.readlink()), "/proc/self/fd/1")
        self.assertGreater(sound_info(self.trace)["branches"], 0)
