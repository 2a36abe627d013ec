"""Binaries that have changed on disk."""

from harness import FULL, TestCase, names_in, output_of, program
from target import running


class Binaries(TestCase):
    def test_deleted(self) -> None:
        executable = self.copy(program("steady_pie"))
        with running(executable) as target:
            executable.unlink()
            target.record(self.trace, FULL, 0.3)
        self.assertIn("hazard_work", names_in(self.trace))

    def test_upgraded(self) -> None:
        executable = self.copy(program("steady_pie"))
        upgrade = self.folder / "upgrade"
        output_of("objcopy", "--prefix-symbols=upgraded_", program("longjmp"), upgrade)
        with running(executable) as target:
            upgrade.replace(executable)
            target.record(self.trace, FULL, 0.3)
        names = names_in(self.trace)
        self.assertEqual([name for name in names if name.startswith("upgraded_")], [])
        self.assertIn("hazard_work", names)
