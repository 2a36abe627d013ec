"""The views of instructions: chosen ones by tables, and all of libc's x86-64 code by objdump."""

import os
import re
import subprocess
import unittest
from pathlib import Path

from tests.decoder.views import PC, unknown, views_of

VIEW = Path(os.environ["VIEW"])
LIBRARIES = ["/lib/x86_64-linux-gnu/libc.so.6", "/lib/x86_64-linux-gnu/libm.so.6"]

# rax is 0, rcx 1, rdx 2, rbx 3, rsp 4, rbp 5, rsi 6 and rdi 7.
X86_64 = {
    "add %rbx, %rax": "reads 0 3; writes 0",
    "mov %ah, %bl": "reads 0; writes 3",
    "cmovz (%rdi), %eax": "reads 0 7; writes 0; load 4 at r7+0",
    "div %r8": "reads 0 2 8; writes 0 2",
    "shlx %ecx, %ebx, %eax": "reads 1 3; writes 0",
    "incw -2(%r12,%r13,4)": "reads 12 13; modify 2 at r12+r13*4-2",
    "lock cmpxchg %rcx, (%rdi)": "reads 0 1 7; writes 0; modify 8 at r7+0",
    "cmpxchg16b (%rdi)": "reads 0 1 2 3 7; writes 0 2; modify 16 at r7+0",
    "xchg %eax, (%rdi)": "reads 0 7; writes 0; modify 4 at r7+0",
    "sete (%rdi)": "reads 7; store 1 at r7+0",
    "movl $1, 16(%rip)": f"store 4 at +{PC + 10 + 16}",
    "movabs 0x123456789a, %al": f"writes 0; load 1 at +{0x123456789a}",
    "mov -4(%edi,%ecx,2), %eax": "reads 1 7; writes 0; load 4 at narrow:r7+r1*2-4",
    "mov %fs:40, %rax": "writes 0; load 8 at thread:+40; thread",
    "mov %eax, %fs:(%rbx)": "reads 0 3; store 4 at thread:r3+0; thread",

    "push %rbx": "reads 3 4; writes 4; store 8 at r4-8",
    "pushw $1": "reads 4; writes 4; store 2 at r4-2",
    "push 8(%rsp)": "reads 4; writes 4; load 8 at r4+8; store 8 at r4-8",
    "pushfq": "reads 4; writes 4; store 8 at r4-8",
    "pop %rbx": "reads 4; writes 3 4; load 8 at r4+0",
    "pop 8(%rsp)": "reads 4; writes 4; store 8 at r4+16; load 8 at r4+0",
    "leave": "reads 4 5; writes 4 5; load 8 at r5+0",
    "enter $16, $0": "reads 4 5; writes 4 5; store 8 at r4-8",
    "enter $16, $2": "reads 4 5; writes 4 5; store somewhere",
    "0x67e800000000": "reads 4; writes 4; store 8 at r4-8",  # addr32 call
    "call *%r11": "reads 4 11; writes 4; store 8 at r4-8; to 11",
    "call *8(%rax)": "reads 0 4; writes 4; load 8 at r0+8; store 8 at r4-8",
    "call *%fs:16": "reads 4; writes 4; load 8 at thread:+16; store 8 at r4-8; thread",
    "notrack jmp *%rax": "reads 0; to 0",
    "jmp *64(,%rax,8)": "reads 0; load 8 at +r0*8+64",
    "ret $8": "reads 4; writes 4; load 8 at r4+0",
    "syscall": "reads 0 2 6 7 8 9 10; writes 0 1 11",

    "0xf3a4": "reads 1 6 7; writes 1 6 7; store 1 at r7+0; load 1 at r6+0",  # rep movsb
    "0xf348ab": "reads 0 1 7; writes 1 7; store 8 at r7+0",  # rep stosq
    "cmpsb": "reads 6 7; writes 6 7; load 1 at r6+0; load 1 at r7+0",
    "scasb": "reads 0 7; writes 7; load 1 at r7+0",
    "lodsl": "reads 6; writes 0 6; load 4 at r6+0",
    "lodsb %fs:(%esi), %al": "reads 6; writes 0 6; load 1 at thread:narrow:r6+0; thread",

    "lea 8(%rdi,%rsi), %rax": "reads 6 7; writes 0",
    "nopw %cs:(%rax,%rax)": "",
    "prefetcht0 (%rdi)": "reads 7",
    "prefetchw (%rdi)": "reads 7",
    "clflush (%rdi)": "reads 7",
    "btl $3, (%rdi)": "reads 7; load 4 at r7+0",
    "bts %eax, (%rdi)": "reads 0 7; modify somewhere",
    "xlatb": "reads 0 3; writes 0; load somewhere",
    "vpgatherdd %ymm0, (%rdi,%ymm1,4), %ymm2": "reads 7; load somewhere; vectors",
    "vpscatterdd %zmm0, (%rdi,%zmm1,4) {%k1}": "reads 7; store somewhere; vectors",
    "vmovdqu8 %zmm16, 128(%rdi) {%k1}": "reads 7; store 64 at r7+128; vectors",
    "vaddps 8(%rdi){1to16}, %zmm0, %zmm1": "reads 7; load 4 at r7+8; vectors",

    "cvttsd2si (%rdi), %eax": "reads 7; writes 0; load 8 at r7+0; vectors",
    "fldt (%rdi)": "reads 7; load 10 at r7+0; vectors",
    "fisttpl (%rdi)": "reads 7; store 4 at r7+0; vectors",
    "fnstcw (%rdi)": "reads 7; store 2 at r7+0; vectors",
    "ldmxcsr (%rdi)": "reads 7; load 4 at r7+0; vectors",
    "vstmxcsr (%rdi)": "reads 7; store 4 at r7+0; vectors",
    "fxrstor (%rdi)": "reads 7; load 512 at r7+0; vectors",
    "fxsave64 (%rdi)": "reads 7; store 512 at r7+0; vectors",
    "xrstor (%rdi)": "reads 0 2 7; load 576 at r7+0; vectors",
    "kmovd %k0, %eax": "writes 0; vectors",
    **dict.fromkeys(["vzeroupper", "vzeroall", "emms", "femms", "wait", "fninit", "fnclex", "fld1",
                     "pxor %mm0, %mm0", "tilerelease"], "vectors"),
    "rdfsbase %rax": "writes 0; thread",
    "wrfsbase %rax": "reads 0; thread",
    "mov %eax, %fs": "reads 0; thread",
    "mov %gs:0, %rax": unknown(16),
    "int3": unknown(16),

    **dict.fromkeys(["endbr64", "pause", "lfence", "mfence", "sfence", "ud2", "cld"], ""),
    "rdtsc": "writes 0 2",
    "popcnt %rdi, %rax": "reads 7; writes 0",
    "crc32b %dil, %eax": "reads 0 7; writes 0",
    "movnti %rax, (%rdi)": "reads 0 7; store 8 at r7+0",
}

AARCH64 = {
    "add x0, sp, #16": "reads 31; writes 0",
    "sub sp, sp, x1": "reads 1 31; writes 31",
    "and sp, x0, #-16": "reads 0; writes 31",
    "cmp x0, xzr": "reads 0",
    "movk x0, #1, lsl #16": "reads 0; writes 0",
    "madd x0, x1, x2, x3": "reads 1 2 3; writes 0",
    "cbz x3, #8": "reads 3",
    "bl #8": "writes 30",
    "blr x8": "reads 8; writes 30; to 8",
    "braa x1, sp": "reads 1 31; to 1",
    "ret": "reads 30; to 30",
    "retaa": "reads 30 31; to 30",
    "paciasp": "reads 30 31; writes 30",
    "autia1716": "reads 16 17; writes 17",
    "svc #0": "reads 0 1 2 3 4 5 8; writes 0",
    **dict.fromkeys(["nop", "bti c", "yield", "dmb ish", "isb", "clrex"], ""),

    "ldrh w0, [x1, #6]": "reads 1; writes 0; load 2 at r1+6",
    "stur xzr, [sp, #-3]": "reads 31; store 8 at r31-3",
    "ldrsw x0, [x1], #4": "reads 1; writes 0 1; load 4 at r1+0",
    "str q0, [x1, #-16]!": "reads 1; writes 1; store 16 at r1-16; vectors",
    "ldr x0, [x1, w2, sxtw #3]": "reads 1 2; writes 0; load 8 at r1+s2*8+0",
    "strb w0, [x1, w2, uxtw]": "reads 0 1 2; store 1 at r1+u2*1+0",
    "ldr x0, [x1, xzr]": "reads 1; writes 0; load 8 at r1+0",
    "stp x29, x30, [sp, #-32]!": "reads 29 30 31; writes 31; store 16 at r31-32",
    "ldp x29, x30, [sp], #32": "reads 31; writes 29 30 31; load 16 at r31+0",
    "ldr w0, #-8": f"writes 0; load 4 at +{PC - 8}",
    "ldaxr w0, [x1]": "reads 1; writes 0; load 4 at r1+0",
    "stlxp w4, x0, x1, [x2]": "reads 0 1 2; writes 4; store 16 at r2+0",
    "stlrb w0, [x1]": "reads 0 1; store 1 at r1+0",
    "ldapr x0, [x1]": "reads 1; writes 0; load 8 at r1+0",
    "ldaddal w0, w1, [x2]": "reads 0 2; writes 1; modify 4 at r2+0",
    "casal x0, x1, [x2]": "reads 0 1 2; writes 0; modify 8 at r2+0",
    "casp x0, x1, x2, x3, [x4]": "reads 0 1 2 3 4; writes 0 1; modify 16 at r4+0",
    "ld3 {v0.8b, v1.8b, v2.8b}, [x0], x1": "reads 0 1; writes 0; load 24 at r0+0; vectors",
    "st2 {v0.h, v1.h}[1], [x0], #4": "reads 0; writes 0; store 4 at r0+0; vectors",
    "dc zva, x3": "reads 3; store 64 at r3+0",
    "dc cvau, x3": "reads 3",
    "prfm pldl1keep, [x0, #64]": "reads 0",
    "ldraa x0, [x1]": "reads 1; writes 0; load somewhere",
    "ld1b {z0.b}, p0/z, [sp, x1]": "reads 1 31; load somewhere; vectors",
    "st1b {z0.b}, p0, [x0]": "reads 0; store somewhere; vectors",

    "fmov x0, d0": "writes 0; vectors",
    "cntb x0": "writes 0; vectors",
    "mrs x0, fpcr": "writes 0; vectors",
    "msr fpsr, x0": "reads 0; vectors",
    "mrs x0, tpidr_el0": "writes 0; thread",
    "msr tpidr_el0, x0": "reads 0; thread",
    "mrs x0, tpidrro_el0": "writes 0; thread",
    "mrs x0, cntvct_el0": "writes 0",
    "smstart": unknown(32),
    "zero {za}": unknown(32),
}

NAMES = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di", *map(str, range(8, 16))]
SIZES = {"BYTE": 1, "WORD": 2, "DWORD": 4, "QWORD": 8, "TBYTE": 10, "XMMWORD": 16, "OWORD": 16,
         "YMMWORD": 32, "ZMMWORD": 64}
LISTED = re.compile(r"^ *\w+:\t([0-9a-f ]+)\t([^#<\n]*)", re.MULTILINE)
OPERAND = re.compile(r"(\w+) (?:PTR|BCST) (\w\w:)?(?:\[(.*?)\]|(\w+))")
VECTOR = re.compile(r"\b(?:[xyz]?mm\d+|k\d|(?:v|cvt)\w+|xsave\w*|xrstor|\w+mxcsr)\b|^f(?!s )")
# Direct branches show addresses, and objdump joins a wait to the instruction after it.
LEFT_OUT = re.compile(r"(j\w+|call) +\w+ $|f(st[cs]w|stenv|clex|init|save)")


def encode(text: str, *options: str) -> list[bytes]:
    listing = subprocess.run(["llvm-mc-19", "--show-encoding", *options], input=text, text=True,
                             stdout=subprocess.PIPE, check=True).stdout
    return [bytes.fromhex(encoding.replace("0x", "").replace(",", ""))
            for encoding in re.findall(r"encoding: \[(.*)\]", listing)]


def operand_by_objdump(size: str, segment: str, address: str, end: int) -> str:
    registers, displacement = "", 0
    for sign, term, scale in re.findall(r"([-+]?)(\w+)(\*\d)?", address):
        if term == "rip":
            displacement += end
        elif term.startswith("0x"):
            displacement += int(sign + term, 16)
        else:
            registers += f"{sign or ('+' if scale else '')}r{NAMES.index(term[1:])}{scale}"
    displacement = (displacement + 2**63) % 2**64 - 2**63
    return f"{SIZES[size]} at {'thread:' if segment == 'fs:' else ''}{registers}{displacement:+}"


class Views(unittest.TestCase):
    maxDiff = None

    def check_table(self, cpu: str, table: dict[str, str], *options: str) -> None:
        written = [key for key in table if not key.startswith("0x")]
        encoded = dict(zip(written, encode("\n".join(written), f"--triple={cpu}", *options),
                           strict=True))
        views = views_of(VIEW, cpu, (encoded.get(key) or bytes.fromhex(key[2:]) for key in table))
        self.assertEqual({key: view for key, view in zip(table, views, strict=True)
                          if view != table[key]}, {})

    def test_x86_64(self) -> None:
        self.check_table("x86_64", X86_64)

    def test_aarch64(self) -> None:
        self.check_table("aarch64", AARCH64, "--mattr=+all")


class Libraries(unittest.TestCase):
    def test_x86_64_agrees_with_objdump(self) -> None:
        listing = subprocess.run(
            ["objdump", "-d", "-Mintel", "--insn-width=15", *LIBRARIES],
            text=True, stdout=subprocess.PIPE, check=True).stdout
        listed = {bytes.fromhex(code): text for code, text in LISTED.findall(listing)
                  if not LEFT_OUT.match(text)}
        wrong = []
        views = views_of(VIEW, "x86_64", listed)
        for (code, text), view in zip(listed.items(), views, strict=True):
            theirs = {operand_by_objdump(size, segment, address or absolute, PC + len(code))
                      for size, segment, address, absolute in OPERAND.findall(text)
                      if not re.search("nop|prefetch", text)}
            ours = set(re.findall(r"\d+ at [^;]*", view))
            shows_all = "PTR" in text and not re.search(r"\b(push|pop|call)\b", text)
            if ((ours != theirs if shows_all else not ours >= theirs)
                    or bool(VECTOR.search(text)) != ("vectors" in view)
                    or ("fs:" in text) != view.endswith("thread")):
                wrong.append(f"{code.hex()} {text}: {view}")
        self.assertGreater(len(listed), 50_000)
        self.assertEqual(wrong[:40], [])
