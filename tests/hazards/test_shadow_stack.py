"""A thread with a shadow stack runs natively, as a gap, and the others are recorded."""

import procfs
from harness import (FAST_WINDOWS, FULL, TestCase, branches_by, names_in, perch_path, preloading,
                     program, sound_info)
from recorder import attached
from target import running


class ShadowStack(TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.mock = preloading(program("libmock_shadow_stack.so"))

    def assert_gap(self) -> None:
        self.assertGreater(sound_info(self.trace)["gaps"].get("shadow_stack", 0), 0)
        self.assertNotIn("with_shadow_stack", names_in(self.trace))

    def test_on_before_attaching(self) -> None:
        with running(program("shadow_stack")) as target:
            others = set(procfs.statuses(target.pid)) - {target.pid}
            for options in (FULL, FAST_WINDOWS):
                with attached(target.pid, self.trace, options, prefix=self.mock) as recorder:
                    recorder.wait_for_branches({target.pid})
                    recorder.interrupted()
                target.require_released()
                self.assert_gap()
                self.assertEqual(set(branches_by("tid", self.trace)), others)

    def test_turned_on_in_a_window(self) -> None:
        with running(*self.mock, perch_path(), "record", "-q", *FULL, "-o", self.trace, "--",
                     program("shadow_stack")) as target:
            target.advance(0.1)
        self.assert_gap()
        self.assertIn("main", names_in(self.trace))
