/* The general registers of an instruction, by the fields that name them. */
#pragma once

#include "arch/aarch64/decode.h"

enum operands {
    NONE = 0,
    D = 1 << 0,
    N = 1 << 1,
    A = 1 << 2,
    M = 1 << 3,
    D_PAIR = 1 << 4, /* the register after D too */
    M_PAIR = 1 << 5,
    LR = 1 << 6,
    IP0 = 1 << 7,      /* x16 */
    IP1 = 1 << 8,      /* x17 */
    SELECTOR = 1 << 9, /* one of w12 to w15 */
    REFUSED = 1 << 10,
};

/* REFUSED for a word of no class that is known to run anywhere. */
enum operands a64_operands_of(uint32_t word);

/* Has the bit of SP for a field that is 31, whatever that means there. */
regset_t a64_registers_named(uint32_t word, enum operands operands);

/* What an instruction does with its operands. */
struct operand_roles {
    enum operands read;
    enum operands written;
    enum operands may_be_sp; /* in the others, 31 is a zero */
};

/* accesses.c: for an instruction of that group, adds its memory operand to the view. */
#define LOADS_AND_STORES 0x0a000000, 0x08000000
struct operand_roles a64_view_access(const struct insn *insn, struct insn_view *out);
