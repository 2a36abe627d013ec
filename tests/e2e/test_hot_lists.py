"""What was hot is translated before the next attachment's first window, if its list is sound."""

import json
import os
import shutil
from pathlib import Path
from unittest.mock import patch

from harness import (FULL, NOBODY, TestCase, Word, output_of, perch, program, require_root, symbols,
                     wait_until)
from recorder import attached
from talker import talking

FUNCTIONS = 2048  # in the program; one that is not translated ahead holds a thread up


class HotLists(TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.enterContext(patch.dict(os.environ, XDG_CACHE_HOME=str(self.folder)))
        self.lists = self.folder / "perch"
        self.executable = self.copy(program("thicket"))

    def is_warm(self, *options: Word) -> bool:
        """The program is idle until the window is open, so no sample shows its code."""
        with talking(self.executable) as talker:
            talker.ask()
            with attached(talker.pid, self.trace, (*FULL, *options)) as recorder:
                wait_until(lambda: "1 window" in perch("adjust", self.trace), "the window opened")
                talker.ask()
                recorder.interrupted()
        return bool(json.loads(perch("info", self.trace, "--json"))["pauses"] < FUNCTIONS // 2)

    def leave_list(self) -> Path:
        self.assertFalse(self.is_warm())
        (file,) = self.lists.iterdir()
        return file

    def test_used_unless_cold(self) -> None:
        self.assertFalse(self.is_warm("--cold"))
        self.assertFalse(self.lists.exists())
        file = self.leave_list()
        self.assertIn(file.stem, output_of("readelf", "--notes", self.executable))
        self.assertTrue(self.is_warm())
        self.assertFalse(self.is_warm("--cold"))

    def test_damaged_list_is_replaced(self) -> None:
        file = self.leave_list()
        file.write_bytes(file.read_bytes()[:-16])
        self.assertFalse(self.is_warm())
        self.assertTrue(self.is_warm())

    def test_others_could_write(self) -> None:
        require_root()
        file = self.leave_list()
        file.chmod(0o620)
        self.assertFalse(self.is_warm())
        os.chown(file, NOBODY, NOBODY)
        self.assertFalse(self.is_warm())
        self.lists.chmod(0o703)
        self.assertFalse(self.is_warm())
        self.lists.chmod(0o700)
        self.assertTrue(self.is_warm())

    def test_old_or_linked(self) -> None:
        file = self.leave_list()
        os.utime(file, (0, 0))
        self.assertFalse(self.is_warm())
        file.symlink_to(file.rename(self.folder / "elsewhere"))
        self.assertFalse(self.is_warm())

    def test_other_code_with_the_same_build_id(self) -> None:
        """Its functions start at the same places, so that only the check can keep it cold."""
        self.leave_list()
        twin = program("thicket_twin")
        self.assertEqual(symbols(twin)["part_000000"].start,
                         symbols(self.executable)["part_000000"].start)
        shutil.copy(twin, self.executable)
        self.assertFalse(self.is_warm())
