"""A crash in the cache leaves the core dump that it would leave natively."""

import signal
import struct
from pathlib import Path

from harness import FULL, TestCase, program, require, symbols
from recorder import attached
from target import Target, running

WITH_CORE_DUMPS = ("prlimit", "--core=unlimited", "setarch", "-R")
NOTE_HEADER = struct.Struct("III8s")
NT_PRSTATUS = 1
REGISTERS_OFFSET = 112  # in struct elf_prstatus, where one more word follows them


def registers_in(core: bytes) -> list[str]:
    """The kernel puts the notes first, and the crashed thread's status first among them."""
    (program_headers,) = struct.unpack_from("Q", core, 32)
    (notes,) = struct.unpack_from("Q", core, program_headers + 8)
    _, size, kind, owner = NOTE_HEADER.unpack_from(core, notes)
    require(kind == NT_PRSTATUS and owner.startswith(b"CORE"), "the core has no thread status")
    status = core[notes + NOTE_HEADER.size:][:size]
    return [hex(value) for (value,) in struct.iter_unpack("Q", status[REGISTERS_OFFSET:-8])]


class Crash(TestCase):
    def registers_at_crash(self, target: Target) -> list[str]:
        self.assertEqual(target.end(), -signal.SIGSEGV)
        (core,) = self.folder.glob("core*")
        registers = registers_in(core.read_bytes())
        core.unlink()
        return registers

    def test_core_dump(self) -> None:
        pattern = Path("/proc/sys/kernel/core_pattern").read_text()
        require(pattern.startswith("core"), f"cannot run: kernel.core_pattern is {pattern}")
        with running(*WITH_CORE_DUMPS, program("crash"), cwd=self.folder) as target:
            native = self.registers_at_crash(target)
        self.assertIn(hex(symbols(program("crash"))["crash_site"].start), native)
        with (running(*WITH_CORE_DUMPS, program("crash"), cwd=self.folder) as target,
              attached(target.pid, self.trace, FULL) as recorder):
            target.advance(0.3)
            self.assertEqual(self.registers_at_crash(target), native)
            self.assertGreater(recorder.finished()["branches"], 0)
