"""When perch runs short of something, the target goes on and the trace says what is missing."""

import os
from itertools import pairwise

import paths
import procfs
from harness import (FULL, TestCase, info_and_warnings, perch_path, program, require_root, run,
                     sound_info, symbols)
from recorder import attached
from target import running

WITH_SMALLEST_CACHE = ("prlimit", f"--as={1 << 30}")
SLOTS = 1024
SPRAWL_PARTS, PART_BYTES = 1024, 16384


class Scarcity(TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.target = self.enterContext(running(program("steady_pie")))

    def test_disk_full(self) -> None:
        require_root()
        (self.folder / "disk").mkdir()
        on_small_disk = """mount -t tmpfs -o size=64k none disk || exit 99
                           "$@"; status=$?; cp disk/* . && exit $status"""
        result = run("unshare", "--mount", "sh", "-c", on_small_disk, "sh",
                     perch_path(), "record", *FULL, "-o", f"disk/{self.trace.name}",
                     "-p", self.target.pid, cwd=self.folder)
        self.assert_error(result, "space|full")
        self.target.require_released()
        facts, warnings = info_and_warnings(self.trace)
        self.assertFalse(facts["complete"])
        self.assertIn("cut off", warnings)

    def test_recorder_starved_of_time(self) -> None:
        one_cpu = {min(os.sched_getaffinity(0))}
        for options in (FULL, ("--window", "200ms", "--every", "250ms")):
            with attached(self.target.pid, self.trace, options) as recorder:
                self.target.advance(0.1)
                perch_pids = procfs.tree(recorder.process.pid)
                for pid in (self.target.pid, *perch_pids):
                    for tid in procfs.statuses(pid):
                        os.sched_setaffinity(tid, one_cpu)
                        os.setpriority(os.PRIO_PROCESS, tid, 19 if pid in perch_pids else 0)
                self.target.advance(0.5)
                facts = recorder.interrupted()
            self.target.require_released()
            self.assertGreater(facts["branches"], 0)
            if options == FULL:
                self.assertEqual(facts["lost"], 0)


class ScarcityUnderDemand(TestCase):
    def test_cache_full(self) -> None:
        """A full cache evicts, and the path goes on exactly or after a gap."""
        with (running(*WITH_SMALLEST_CACHE, program("sprawl")) as target,
              attached(target.pid, self.trace, FULL) as recorder):
            recorder.wait_for_branches({target.pid})
            target.advance(rounds=SPRAWL_PARTS + 1)
            facts = recorder.interrupted()
            target.require_released()
        self.assertEqual(facts["lost"], 0)
        self.assertLessEqual(set(facts["gaps"]), {"cache_full"})

        jump = symbols(program("sprawl"))["jump_to_part"].start
        parts = [[branch.destination for branch in stretch.branches if branch.source == jump]
                 for stretch in paths.only_thread(paths.dump(self.trace))]
        self.assertGreaterEqual(sum(map(len, parts)) + sum(facts["gaps"].values()), SPRAWL_PARTS)
        strides = {after - before for series in parts for before, after in pairwise(series)}
        self.assertEqual(strides, {PART_BYTES, PART_BYTES * (1 - SPRAWL_PARTS)})

    def test_slots_are_reused(self) -> None:
        with (running(program("thread_churn")) as target,
              attached(target.pid, self.trace, FULL) as recorder):
            while recorder.so_far().get("threads", 0) < 2 * SLOTS:
                target.advance(rounds=20)
            self.assertNotIn("too_many_threads", recorder.interrupted()["gaps"])

    def test_few_descriptors(self) -> None:
        with running(program("plugins_at_one_address")) as target:
            for limit in range(8, 21):
                result = run("prlimit", f"--nofile={limit}", perch_path(), "record", *FULL,
                             "-d", "50ms", "-o", self.trace, "-p", target.pid)
                self.assertIn(result.returncode, (0, 1), f"limit {limit}: {result.stderr}")
                target.advance()
                self.assertFalse(procfs.is_traced(target.pid))

    def test_windows_do_not_wait_for_a_stalled_reader(self) -> None:
        fifo = self.folder / "fifo"
        os.mkfifo(fifo)
        options = ("--window", "5ms", "--every", "6ms")
        with (running(program("coin_tosser")) as target,
              open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader,
              attached(target.pid, fifo, options) as recorder):
            for _ in range(20):
                target.advance(0.1)
            recorder.press_ctrl_c()
            os.set_blocking(reader.fileno(), True)
            self.trace.write_bytes(reader.read())
            self.assertEqual(recorder.wait()[0], 0)
            target.require_released()
        self.assertGreater(sound_info(self.trace)["branches"], 0)
