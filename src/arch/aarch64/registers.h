/* The general registers, numbered as instructions encode them. */
#pragma once

enum {
    X0 = 0,
    X7 = 7,
    X8 = 8,
    X16 = 16,
    X17 = 17,
    FRAME = 29,
    LINK = 30,
    SP = 31, /* which most instructions take for a zero */
    A64_REGISTERS,

    /* Compilers use these four last. */
    CURSOR = 15,
    SPARE = 15, /* in code that needs no cursor */
    SCRATCH = 16,
    HELPER = 17,
    BASE = 18,
};

#define A64_SYSCALL_ARGUMENTS \
    {                         \
        0, 1, 2, 3, 4, 5      \
    }

enum {
    INSN_SIZE = 4
};

/* For slot.has_parked_vectors. */
enum {
    VECTORS_IN_PLACE,
    VECTORS_PARKED_BUT_FFR,
    VECTORS_PARKED,
};

/* For runtime_config.cpu_features. */
enum {
    FEATURE_SVE = 1 << 0,
    FEATURE_DIT = 1 << 1,
    FEATURE_SSBS = 1 << 2,
    FEATURE_MTE = 1 << 3,
};
