/* struct insn_view. operands.c knows which fields name registers, and this what happens to them. */
#include "arch/aarch64/operands.h"

#define FLOATS_AND_VECTORS 0x0e000000, 0x0e000000
#define SCALABLE_VECTORS 0x1e000000, 0x04000000

enum {
    /* Up to the CPU, in principle. libc uses the instruction only where it is this. */
    ZEROED_BLOCK_SIZE = 64,
};

/* The first that matches counts. Roles are void for operands that the instruction does not have. */
static const struct {
    struct pattern pattern;
    struct operand_roles roles;
} rows[] = {
    {{0x3f800000, 0x11000000}, {N, D, D | N}},     /* add and subtract a constant */
    {{0x3f800000, 0x31000000}, {N, D, N}},         /* and set the flags */
    {{0xbfc00000, 0x91800000}, {N, D, D | N}},     /* addg, subg */
    {{0x7f800000, 0x72000000}, {N, D, NONE}},      /* ands */
    {{0x1f800000, 0x12000000}, {N, D, D}},         /* logical */
    {{0x7f800000, 0x72800000}, {D, D, NONE}},      /* movk */
    {{0x7f800000, 0x33000000}, {D | N, D, NONE}},  /* bfm */
    {{0x3f200000, 0x0b200000}, {N | M, D, D | N}}, /* add and subtract, extended */
    {{0x3f200000, 0x2b200000}, {N | M, D, N}},
    {{0xbfe0e000, 0x9a002000}, {N | M, D, D | N}}, /* addpt, subpt */
    {{0xdfe0fc00, 0x9ac00000}, {N | M, D, N | M}}, /* subp */
    {{0xffe0fc00, 0x9ac01000}, {N | M, D, D | N}}, /* irg */
    {{0xffe0fc00, 0x9ac01400}, {N | M, D, N}},     /* gmi */
    {{0xffe0fc00, 0x9ac03000}, {N | M, D, M}},     /* pacga */
    {{0xffffe000, 0xdac10000}, {D | N, D, N}},     /* pacia and its like */
    {{0xffff8000, 0xdac10000}, {D, D, NONE}},

    {{0x7c000000, 0x34000000}, {D, NONE, NONE}}, /* cbz, tbz */
    {{0xfffffbff, 0xd65f0bff}, {LR, NONE, NONE}},
    {{0xfe000000, 0xd6000000}, {D | N, LR, D}},                   /* to a register */
    {{0xfffff01f, 0xd503201f}, {LR | IP0 | IP1, LR | IP1, NONE}}, /* hints */
    {{0xffe00000, 0xd5000000}, {D, NONE, NONE}},                  /* msr, sys */

    {{0xffa0f000, 0x04205000}, {M, D, D | M}}, /* addvl, addpl */
    {{0xff30f000, 0x0420e000}, {NONE, D, NONE}},
    {{0xff20e000, 0x0420e000}, {D, D, NONE}}, /* incb and its like */
    {{0xff3ffc00, 0x05203800}, {N, NONE, N}}, /* dup */
    {{0xff3fe000, 0x0528a000}, {N, NONE, N}}, /* cpy */
    {{0xff3ee000, 0x0530a000}, {D, D, NONE}}, /* clasta, clastb */
    {{0xff38f800, 0x25288800}, {D, D, NONE}}, /* incp and its like */
    {{0x9e000000, 0x84000000}, {N | M, NONE, N}},
};

static const struct pattern scalable_prefetches[] = {
    {0xbfa08010, 0x84200000}, {0xffc08010, 0x85c00000}, {0xfe60e010, 0x8400c000},
    {0xbe60e010, 0x8400e000}, {0xffe08010, 0xc4608000},
};

static struct operand_roles roles_of(uint32_t word)
{
    if (word == 0xd503251f) /* chkfeat */
        return (struct operand_roles){IP0, IP0, NONE};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (matches(word, rows[i].pattern))
            return rows[i].roles;
    return (struct operand_roles){N | A | M | SELECTOR, D | LR, NONE};
}

static regset_t registers_in(uint32_t word, enum operands operands, enum operands may_be_sp)
{
    return (a64_registers_named(word, operands) & ~reg_bit(SP)) |
           a64_registers_named(word, operands & may_be_sp);
}

static void add_implied_registers(uint32_t word, struct insn_view *out)
{
    static const uint8_t arguments[] = A64_SYSCALL_ARGUMENTS;
    if (IS(word, 0xffffff3f, 0xd503233f) || IS(word, 0xfffffbff, 0xd65f0bff))
        out->reads |= reg_bit(SP); /* paciasp and its like, retaa */
    if (word != SVC)
        return;
    out->reads |= reg_bit(X8);
    out->writes |= reg_bit(X0);
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        out->reads |= reg_bit(arguments[i]);
}

/* Predicates and the length of the vectors decide what these touch. */
static void view_scalable(uint32_t word, struct insn_view *out)
{
    out->uses_vectors = true;
    if (!(word >> 31))
        return;
    for (size_t i = 0; i < COUNT_OF(scalable_prefetches); i++)
        if (matches(word, scalable_prefetches[i]))
            return;
    bool is_store = bits_at(word, 29, 2) == 3;
    out->operands[out->operand_count++] = (struct memory_operand){.base = NO_REGISTER,
                                                                  .index = NO_REGISTER,
                                                                  .is_unknown = true,
                                                                  .reads = !is_store,
                                                                  .writes = is_store};
}

static void view_system(uint32_t word, struct insn_view *out)
{
    out->uses_vectors = IS(word, 0xffdfff00, 0xd51b4400) || /* fpcr, fpsr, fpmr */
                        IS(word, 0xffdfffe0, 0xd51b4240);   /* svcr */
    out->uses_thread_pointer = IS(word, 0xffdfff00, 0xd51bd000);
    if (IS(word, 0xffffffe0, 0xd50b7420) || IS(word, 0xffffffe0, 0xd50b7480)) { /* dc zva, gzva */
        unsigned reg = register_at(word, FIELD_D);
        out->operands[out->operand_count++] =
            (struct memory_operand){.size = ZEROED_BLOCK_SIZE,
                                    .base = reg == SP ? NO_REGISTER : (uint8_t)reg,
                                    .index = NO_REGISTER,
                                    .writes = true};
    }
}

void a64_view(const struct insn *insn, struct insn_view *out)
{
    if (insn->role == INSN_NATIVE) {
        *out = view_of_unknown(A64_REGISTERS);
        return;
    }
    *out = (struct insn_view){.target_register = NO_REGISTER};
    uint32_t word = word_at(insn->bytes);
    bool is_access = IS(word, LOADS_AND_STORES);
    struct operand_roles roles = is_access ? a64_view_access(insn, out) : roles_of(word);
    /* Exclusive or ordered, with an unscaled offset, or atomic. */
    out->operands[0].is_ordered = IS(word, 0x3f000000, 0x08000000) ||
                                  IS(word, 0x3b000000, 0x19000000) ||
                                  IS(word, 0x3f200c00, 0x38200000);
    if (IS(word, FLOATS_AND_VECTORS))
        out->uses_vectors = true;
    else if (IS(word, SCALABLE_VECTORS))
        view_scalable(word, out);
    else if (!is_access)
        view_system(word, out);

    enum operands operands = a64_operands_of(word);
    out->reads = registers_in(word, operands & roles.read, roles.may_be_sp);
    out->writes = registers_in(word, operands & roles.written, roles.may_be_sp);
    add_implied_registers(word, out);
    if (insn->branch != BRANCH_NONE && !branch_is_direct(insn->branch))
        out->target_register = operands & N ? (uint8_t)register_at(word, FIELD_N) : LINK;
}
