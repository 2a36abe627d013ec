"""Shadow memory, at each kind of ratio."""

from harness import TestCase, perch, perch_path, program, run


class Shadow(TestCase):
    def test_follows_the_address_space(self) -> None:
        for size, granule in ((1, 8), (1, 2), (1, 1), (4, 1), (8, 1), (8, 64), (64, 8)):
            with self.subTest(bytes=size, granule=granule):
                tool = f"{program('mirror.so')},bytes={size},granule={granule}"
                self.assertEqual(perch("run", "-t", tool, "--", program("mover"), granule),
                                 "followed\n")

    def test_other_ratios_are_refused(self) -> None:
        for size, granule in ((1, 16), (16, 1), (3, 3), (0, 1)):
            tool = f"{program('mirror.so')},bytes={size},granule={granule}"
            self.assert_error(run(perch_path(), "run", "-t", tool, "--", "true"), "one bit to")
