"""A crash in the cache leaves the core dump that it would leave natively."""

import platform
import signal
import struct
from collections.abc import Iterator
from pathlib import Path

import procfs
from harness import FULL, TestCase, program, require, symbols
from recorder import attached
from target import Target, running

WITH_CORE_DUMPS = ("prlimit", "--core=unlimited", "setarch", "-R")
NOTE_HEADER = struct.Struct("III")
NT_PRSTATUS = 1
REGISTERS_OFFSET = 112  # in struct elf_prstatus, where one more word follows them
PC, WAY_TO_SLOT = {"x86_64": (16, 22), "aarch64": (32, 18)}[platform.machine()]
THREADS = 4

Registers = list[int]


def notes_in(core: bytes) -> Iterator[tuple[int, bytes]]:
    """The kernel puts them in the first segment."""
    (program_headers,) = struct.unpack_from("Q", core, 32)
    place, _, _, size = struct.unpack_from("4Q", core, program_headers + 8)
    end = place + size
    while place < end:
        owner_size, size, kind = NOTE_HEADER.unpack_from(core, place)
        place += NOTE_HEADER.size + owner_size + -owner_size % 4
        yield kind, core[place:place + size]
        place += size + -size % 4


def threads_in(core: bytes) -> list[Registers]:
    """The one that crashed comes first."""
    return [[value for (value,) in struct.iter_unpack("Q", note[REGISTERS_OFFSET:-8])]
            for kind, note in notes_in(core) if kind == NT_PRSTATUS]


class Crash(TestCase):
    def threads_at_crash(self, target: Target) -> list[Registers]:
        self.assertEqual(target.end(), -signal.SIGSEGV)
        (core,) = self.folder.glob("core*")
        threads = threads_in(core.read_bytes())
        core.unlink()
        self.assertEqual(len(threads), THREADS)
        return threads

    def test_core_dump(self) -> None:
        pattern = Path("/proc/sys/kernel/core_pattern").read_text()
        require(pattern.startswith("core"), f"cannot run: kernel.core_pattern is {pattern}")
        with running(*WITH_CORE_DUMPS, program("crash"), cwd=self.folder) as target:
            code = [range(at, at + len(data)) for at, data in procfs.code(target.pid).items()]
            native, *_ = self.threads_at_crash(target)
        self.assertEqual(native[PC], symbols(program("crash"))["crash_site"].start)

        with (running(*WITH_CORE_DUMPS, program("crash"), cwd=self.folder) as target,
              attached(target.pid, self.trace, FULL) as recorder):
            target.advance(0.3)
            ours = procfs.ranges_of_perch(target.pid)
            crashed, *others = self.threads_at_crash(target)
            self.assertGreater(recorder.finished()["branches"], 0)
        self.assertEqual(crashed, native)
        for registers in others:
            self.assertTrue(any(registers[PC] in mapping for mapping in code),
                            f"a bystander is at {registers[PC]:#x}")
            self.assertFalse(any(registers[WAY_TO_SLOT] in each for each in ours))
