"""Compares perch's AArch64 decoder with LLVM's disassembler, on real programs and random words."""

import array
import random
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tests.arm64.views import view_of
from tests.decoder.views import unknown, views_of

NONE, CONDITIONAL, JUMP, CALL, INDIRECT_JUMP, INDIRECT_CALL, RETURN = range(7)  # base/branch.h
BRANCHES = [(re.compile(pattern), kind) for pattern, kind in (
    (r"bc?\.\w+|[ct]bn?z", CONDITIONAL), ("b", JUMP), ("bl", CALL), ("br(a[ab]z?)?", INDIRECT_JUMP),
    ("blr(a[ab]z?)?", INDIRECT_CALL), ("ret(a[ab])?", RETURN))]
RELATIVE = re.compile(r"(adr|adrp|ldr|ldrsw|prfm)\t[^[]*$")
USES_LINK = re.compile(r"bl|blr\w*|reta[ab]|(pac|aut)i[ab](sp|z)|xpaclri")
LISTED = re.compile(r"\t(\S+)(.*?)\s*// encoding: \[0x(..),0x(..),0x(..),0x(..)\]")
REGISTER = re.compile(r"\b[xw](\d+)\b")

# What compiled code has that perch leaves to run natively. libcrypto also has data among its code.
NATIVE_ON_PURPOSE = re.compile(r"brk|(cpyf?|set)[pme]")
UNKNOWN = unknown(32)
RANDOM_WORDS = 1_000_000
REAL_FILES = ("usr/sbin/mariadbd", "usr/lib/aarch64-linux-gnu/libc.so.6",
              "usr/lib/aarch64-linux-gnu/libcrypto.so.3")


class Meaning(NamedTuple):
    branch: int
    distance: str
    registers: int


def meaning_of(mnemonic: str, operands: str) -> Meaning:
    branch = next((kind for pattern, kind in BRANCHES if pattern.fullmatch(mnemonic)), NONE)
    is_relative = (branch in (CONDITIONAL, JUMP, CALL) or RELATIVE.match(mnemonic + operands))
    numbers = {int(number) for number in REGISTER.findall(operands)}
    if USES_LINK.fullmatch(mnemonic) or (mnemonic == "ret" and not operands):
        numbers.add(30)
    if mnemonic.endswith("1716"):
        numbers |= {16, 17}
    return Meaning(branch, operands.rpartition("#")[2] if is_relative else "-",
                   sum(1 << number for number in numbers))


def disassemble(words: Iterable[int]) -> Iterator[tuple[int, str, str]]:
    """Those that are instructions."""
    text = "".join(f"{w & 255} {w >> 8 & 255} {w >> 16 & 255} {w >> 24}\n" for w in words)
    listing = subprocess.run(
        ["llvm-mc-19", "--disassemble", "--show-encoding", "--triple=aarch64", "--mattr=+all"],
        input=text, text=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, check=True).stdout
    for mnemonic, operands, *encoding in LISTED.findall(listing):
        yield int("".join(reversed(encoding)), 16), mnemonic, operands


def compare(programs: Path, words: set[int]) -> tuple[int, Counter[str], list[str]]:
    """How many agree, the mnemonics of those that run natively, and the disagreements."""
    listed = list(disassemble(words))
    code = array.array("I", (word for word, *_ in listed)).tobytes()
    lines = subprocess.run([programs / "describe_aarch64"], input=code,
                           stdout=subprocess.PIPE, check=True).stdout.decode().splitlines()
    views = views_of(programs / "view", "aarch64",
                     (word.to_bytes(4, "little") for word, *_ in listed))
    native = Counter[str]()
    wrong = []
    for (word, mnemonic, operands), line, view in zip(listed, lines, views, strict=True):
        is_native, branch, distance, registers = line.split()
        ours = Meaning(int(branch), distance, int(registers))
        theirs = meaning_of(mnemonic, operands)
        their_view = UNKNOWN if is_native == "1" else view_of(mnemonic, operands)
        if view != their_view:
            wrong.append(f"{word:08x} {mnemonic}{operands}: {view}, and by LLVM {their_view}")
        elif is_native == "1" and theirs.branch == NONE and theirs.distance == "-":
            native[mnemonic] += 1
        elif ours != theirs:
            wrong.append(f"{word:08x} {mnemonic}{operands}: {ours}, and by LLVM {theirs}")
    return len(listed) - native.total() - len(wrong), native, wrong


def words_in(file: Path) -> set[int]:
    code = subprocess.run(["llvm-objcopy-19", "-O", "binary", "-j.text", "-j.plt", file, "-"],
                          stdout=subprocess.PIPE, check=True).stdout
    return set(array.array("I", code[:len(code) // 4 * 4]))


def agrees(programs: Path, sysroot: Path) -> bool:
    chance = random.Random(1)
    sets = {name: words_in(sysroot / name) for name in REAL_FILES}
    sets["random words"] = {chance.getrandbits(32) for _ in range(RANDOM_WORDS)}
    failed = False
    for name, words in sets.items():
        agreed, native, wrong = compare(programs, words)
        print(f"{name}: {agreed} agree, {len(wrong)} differ, and {native.total()} run natively:",
              ", ".join(f"{mnemonic} {count}" for mnemonic, count in native.most_common(12)),
              flush=True)
        print(*wrong[:20], sep="\n", end="\n" if wrong else "")
        is_compiled = name in REAL_FILES[:2]
        failed |= bool(wrong) or not agreed
        failed |= is_compiled and not all(map(NATIVE_ON_PURPOSE.fullmatch, native))
    return not failed
