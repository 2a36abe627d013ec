"""What perch makes of instructions, in the words of view.c."""

import subprocess
from collections.abc import Iterable
from pathlib import Path

PC = 0x10000


def views_of(program: Path, cpu: str, instructions: Iterable[bytes]) -> list[str]:
    return subprocess.run([program, cpu], input="".join(f"{code.hex()}\n" for code in instructions),
                          text=True, stdout=subprocess.PIPE, check=True).stdout.splitlines()


def registers(clause: str, numbers: Iterable[int]) -> str:
    listed = " ".join(map(str, sorted(numbers)))
    return listed and f"{clause} {listed}"


def unknown(register_count: int) -> str:
    every = range(register_count)
    return f"{registers('reads', every)}; {registers('writes', every)}; vectors; thread"
