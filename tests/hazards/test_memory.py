"""perch takes no memory that the target cannot spare, and no more as time goes by."""

import procfs
from cgroups import memory_group
from harness import (AS_NOBODY, FAST_WINDOWS, FULL, TestCase, names_in, perch_path, program,
                     require_root, run, sound_info)
from recorder import attached
from target import running

MIB = 1 << 20
TIGHT_ROOMS = (8 * MIB, 24 * MIB)
AMPLE_ROOM = 512 * MIB
# With short bursts little is written, so the writer's queue cannot pass for a leak.
TINY_WINDOWS = ("--window", "200us", "--every", "300us", "--burst", "10", "--skip", "2000")


class CgroupLimit(TestCase):
    def record_with_room(self, room: int, perch_inside: bool) -> bool:
        """Returns whether perch recorded. If not, it must have refused."""
        with (memory_group() as group,
              running(*group.entrance(), program("heavyweight")) as target):
            group.leave_room(room)
            result = run(*(group.entrance() if perch_inside else ()), perch_path(), "record",
                         *FULL, "-d", "700ms", "-o", self.trace, "-p", target.pid)
            self.assertEqual(group.kills(), 0, f"the OOM killer struck:\n{result.stderr}")
            target.require_released()
        if result.returncode:
            self.assert_error(result, "memory")
        else:
            sound_info(self.trace)
        return result.returncode == 0

    def assert_shrinks_or_refuses(self, perch_inside: bool) -> None:
        self.assertTrue(self.record_with_room(AMPLE_ROOM, perch_inside), "a needless refusal")
        for room in TIGHT_ROOMS:
            with self.subTest(room_mib=room // MIB):
                self.record_with_room(room, perch_inside)

    def test_perch_outside(self) -> None:
        self.assert_shrinks_or_refuses(perch_inside=False)

    def test_perch_inside(self) -> None:
        self.assert_shrinks_or_refuses(perch_inside=True)


class Locking(TestCase):
    def assert_locks_only_its_own(self, *arguments: str) -> None:
        with (running(program("locks_at_end"), *arguments) as target,
              attached(target.pid, self.trace, FULL) as recorder):
            recorder.wait_for_branches({target.pid})
            target.finish()
            recorder.finished()

    def test_all_is_locked_in_a_window(self) -> None:
        self.assert_locks_only_its_own()
        self.assertIn("check_size", names_in(self.trace))

    def test_all_is_locked_by_a_native_thread(self) -> None:
        self.assert_locks_only_its_own("natively")
        self.assertTrue(sound_info(self.trace)["gaps"].get("writable_code"))

    def test_all_is_locked_between_windows(self) -> None:
        """The limit keeps the cache small, for it is all resident until the next window."""
        with (running("prlimit", f"--as={1024 * MIB}", program("locks_between_windows")) as target,
              attached(target.pid, self.trace, FAST_WINDOWS) as recorder):
            target.wait_until(lambda: target.said("locked"), "the program locked its memory")
            target.wait_until(lambda: procfs.locks_on_perch(target.pid) == {False},
                              "the cache was made anew")
            target.wait_until(
                lambda: recorder.processes_so_far() and "after_locking" in names_in(self.trace),
                "the recording went on")
            recorder.interrupted()
            target.require_released()
            self.assertGreater(procfs.kibibytes(target.pid, "VmLck"), 0)

    def test_future_is_locked_under_a_limit(self) -> None:
        require_root()
        with (running("prlimit", f"--memlock={8 * MIB}", *AS_NOBODY,
                      self.copy(program("locked_memory"))) as target,
              attached(target.pid, self.trace, FULL) as recorder):
            recorder.wait_for_branches({target.pid})
            self.assertEqual(procfs.locks_on_perch(target.pid), {False})
            recorder.interrupted()
            target.require_released()


def usage(pid: int) -> dict[str, int]:
    return {
        "private KiB": procfs.kibibytes(pid, "RssAnon"),
        "shared KiB": procfs.kibibytes(pid, "RssShmem"),
        "mappings of the cache": procfs.maps(pid).count("memfd:perch"),
        "descriptors": len(procfs.descriptors(pid)),
    }


class TenThousandWindows(TestCase):
    # Pages of the rings and buffers may still be touched for the first time. So may those of
    # another segment of the cache, which bring a huge page of code and 2 MiB of recovery points.
    SLACK = {"private KiB": 64, "shared KiB": 8192, "mappings of the cache": 0, "descriptors": 8}
    CONTROLLER_SLACK = SLACK | {"private KiB": 4096}

    def growth(self, early: dict[str, int], pid: int, slack: dict[str, int]) -> list[str]:
        return [f"{what}: {early[what]}, then {late}" for what, late in usage(pid).items()
                if late > early[what] + slack[what]]

    def assert_flat(self, name: str) -> None:
        with (running(program(name)) as target,
              attached(target.pid, self.trace, TINY_WINDOWS) as recorder):
            recorder.pass_windows(2000)
            controller = recorder.controller()
            of_target, of_controller = usage(target.pid), usage(controller)
            recorder.pass_windows(10_000 - recorder.so_far()["windows"])
            grown = {"target": self.growth(of_target, target.pid, self.SLACK),
                     "controller": self.growth(of_controller, controller, self.CONTROLLER_SLACK)}
            self.assertGreater(recorder.interrupted()["branches"], 0)
        self.assertFalse(any(grown.values()), grown)

    def test_steady_code(self) -> None:
        self.assert_flat("steady_pie")

    def test_changing_code(self) -> None:
        self.assert_flat("plugins_at_one_address")
