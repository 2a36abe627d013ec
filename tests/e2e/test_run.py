"""perch run"""

import procfs
from harness import CHILDREN, TestCase, background, perch_path, run, succeed, wait_until
from spinner import spinning


class Run(TestCase):
    def test_command_has_its_input_output_and_status(self) -> None:
        result = run(perch_path(), "run", "-q", "--", "sh", "-c", "tr a-z A-Z; exit 7",
                     input="one\n", cwd=self.folder)
        self.assertEqual((result.returncode, result.stdout, result.stderr), (7, "ONE\n", ""))
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_command_runs_in_the_cache(self) -> None:
        result = succeed(perch_path(), "run", "--cold", "--cache-size", "1.5m", "--",
                         "cat", "/proc/self/maps")
        self.assertIn("perch", result.stdout)
        self.assertRegex(result.stderr, r"\b1 thread, 0 gaps")

    def test_children(self) -> None:
        result = succeed(perch_path(), "run", *CHILDREN, "--", "sh", "-c", "/bin/true; env; :")
        self.assertIn("3 processes", result.stderr)

    def test_attaches_and_leaves(self) -> None:
        with spinning() as target, background(perch_path(), "run", "-q", "-p", target.pid,
                                              cwd=self.folder) as running:
            wait_until(lambda: procfs.has_perch_mapped(target.pid), "perch attached")
            running.terminate()
            self.assertEqual(running.wait(), 0)
            self.assertFalse(procfs.has_perch_mapped(target.pid))
        self.assertEqual(list(self.folder.iterdir()), [])
