/* The general registers, numbered as instructions encode them. */
#pragma once

enum reg {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    X64_REGISTERS,

    /* No instruction but syscall uses these two implicitly, and compilers use them last. */
    SCRATCH = R10,
    CURSOR = R11,
    SPARE = R11, /* in code that needs no cursor */
    GATE_BASE = R11,
};

#define X64_SYSCALL_ARGUMENTS      \
    {                              \
        RDI, RSI, RDX, R10, R8, R9 \
    }

#define X64_ARGUMENTS              \
    {                              \
        RDI, RSI, RDX, RCX, R8, R9 \
    }

enum {
    X64_SYSCALL_SIZE = 2,
    X64_NOTICE_SIZE = 8,

    /* Packed flags have this bit while the direction flag is cleared for the runtime's sake. */
    X64_PACKED_DIRECTION = 2,
    X64_IF_BACKWARD = 16, /* a condition on that, beside those that instructions encode */
};
