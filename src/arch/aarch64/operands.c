/* Which general registers an instruction names, by its class in the architecture manual.
 *
 * No instruction is rewritten to use other registers, so this is all that copying one needs. A
 * class is listed only if none of its members can depend on the PC, other than those that decode.c
 * knows. Whatever no row matches runs natively. */
#include "arch/aarch64/operands.h"

struct row {
    struct pattern pattern;
    enum operands operands;
};

/* In each table the first row that matches counts. */

static const struct row immediates[] = {
    {{ADDRESS}, D},
    {{0x1f000000, 0x11000000}, D | N},     /* add, subtract, minimum, maximum */
    {{0x1f800000, 0x12000000}, D | N},     /* logical */
    {{0x1f800000, 0x12800000}, D},         /* move wide */
    {{0x1f800000, 0x13000000}, D | N},     /* bit field */
    {{0x7f800000, 0x13800000}, D | N | M}, /* extract */
};

static const struct row branches_and_system[] = {
    {{0xfc000000, 0x14000000}, NONE},
    {{0xfc000000, 0x94000000}, LR},
    {{BRANCH_ON_FLAGS}, NONE},
    {{BRANCH_ON_ZERO}, D},
    {{BRANCH_ON_BIT}, D},
    {{0xfffffc1f, 0xd61f0000}, N},      /* br */
    {{0xfffffc1f, 0xd63f0000}, N | LR}, /* blr */
    {{0xfffffc1f, 0xd65f0000}, N},      /* ret */
    {{0xfffff81f, 0xd61f081f}, N},      /* and those three with authentication */
    {{0xfffff81f, 0xd63f081f}, N | LR},
    {{0xfffffbff, 0xd65f0bff}, LR},
    {{0xfffff800, 0xd71f0800}, N | D},
    {{0xfffff800, 0xd73f0800}, N | D | LR},
    {{0xffffffff, SVC}, NONE},

    {{0xffffffff, 0xd50320ff}, LR},        /* xpaclri */
    {{0xffffff3f, 0xd503211f}, IP0 | IP1}, /* pacia1716 and its like */
    {{0xffffff1f, 0xd503231f}, LR},        /* paciasp and its like */
    {{0xfffffc1f, 0xd503201f}, NONE},      /* the other hints below 32 */
    {{0xffffff3f, 0xd503241f}, NONE},      /* bti */
    {{0xffffffff, 0xd503251f}, IP0},       /* chkfeat */
    {{0xfffff01f, 0xd503301f}, NONE},      /* barriers and clrex */
    {{0xffffffc0, 0xd5031000}, D},         /* waits with a timeout */
    {{0xfffff0ff, 0xd503407f}, REFUSED},   /* streaming mode, which a system call would end */
    {{0xffffffe0, 0xd51b4240}, REFUSED},
    {{0xfff8f01f, 0xd500401f}, NONE}, /* bits of PSTATE */
    {{0xffd80000, 0xd5080000}, D},    /* system instructions */
    {{0xffd00000, 0xd5100000}, D},    /* system registers */
};

static const struct row loads_and_stores[] = {
    {{0xff000000, 0xd8000000}, NONE}, /* prefetch of a literal */
    {{0x3f000000, 0x18000000}, D},    /* literals */
    {{0x3f000000, 0x1c000000}, NONE},

    {{0x3fe00000, 0x08000000}, D | N | M},     /* store-exclusive */
    {{0x3fe00000, 0x08400000}, D | N},         /* load-exclusive */
    {{0xbfe00000, 0x88200000}, D | A | N | M}, /* and of pairs */
    {{0xbfe00000, 0x88600000}, D | A | N},
    {{0xbfa00000, 0x08200000}, D | D_PAIR | N | M | M_PAIR}, /* casp */
    {{0x3fa00000, 0x08800000}, D | N},                       /* ordered */
    {{0x3fa00000, 0x08a00000}, D | N | M},                   /* cas */

    {{0x3e000000, 0x28000000}, D | A | N}, /* pairs */
    {{0x3e000000, 0x2c000000}, N},
    {{0xbe800000, 0x0c000000}, N}, /* vector structures */
    {{0xbe800000, 0x0c800000}, N | M},

    {{0xffc00000, 0xf9800000}, N}, /* prefetches */
    {{0xffe00c00, 0xf8800000}, N},
    {{0xffe04c18, 0xf8a04818}, N | M},
    {{0xffe00c00, 0xf8a00800}, N | M},
    {{0x3f000000, 0x39000000}, D | N}, /* with an unsigned offset */
    {{0x3f000000, 0x3d000000}, N},
    {{0x3f200000, 0x38000000}, D | N}, /* with a signed one */
    {{0x3f200000, 0x3c000000}, N},
    {{0x3f200c00, 0x38200800}, D | N | M}, /* with a register */
    {{0x3f200c00, 0x3c200800}, N | M},
    {{0xff200400, 0xf8200400}, D | N},     /* with authentication */
    {{0x3f208c00, 0x38200000}, D | N | M}, /* atomic operations */
    {{0x3f20fc00, 0x38208000}, D | N | M}, /* swp */
    {{0x3f20fc00, 0x3820c000}, D | N},     /* ldapr */

    {{0x3f200c00, 0x19000000}, D | N}, /* ordered, with an offset */
    {{0x3f200c00, 0x1d000800}, N},
    {{0xff200000, 0xd9200000}, D | N}, /* memory tags */
};

static const struct row registers[] = {
    {{0x1e000000, 0x0a000000}, D | N | M}, /* logical, add, subtract */
    {{0x1fe0fc00, 0x1a000000}, D | N | M}, /* with carry */
    {{0xbfe0e000, 0x9a002000}, D | N | M}, /* of pointers */
    {{0x1fe00400, 0x1a000400}, N},         /* flags from a register */
    {{0x1fe03c00, 0x1a000800}, N},
    {{0x1fe00800, 0x1a400000}, N | M}, /* conditional compare */
    {{0x1fe00800, 0x1a400800}, N},
    {{0x1fe00000, 0x1a800000}, D | N | M},     /* conditional select */
    {{0x5fe00000, 0x1ac00000}, D | N | M},     /* two sources */
    {{0x5fff0000, 0x5ac00000}, D | N},         /* one */
    {{0xffff8000, 0xdac10000}, D | N},         /* authentication that ignores the PC */
    {{0xff608000, 0x9b400000}, D | N | M},     /* the high half of a product */
    {{0x1f000000, 0x1b000000}, D | N | M | A}, /* three sources */
};

static const struct row floats_and_vectors[] = {
    {{0x5f26fc00, 0x1e220000}, N}, /* from integers */
    {{0x5f27fc00, 0x1e270000}, N},
    {{0x5f20fc00, 0x1e200000}, D}, /* to integers */
    {{0x5f260000, 0x1e020000}, N}, /* the same for fixed point */
    {{0x5f200000, 0x1e000000}, D},
    {{0xbfe0ec00, 0x0e000c00}, N}, /* dup, ins */
    {{0xbfe0ec00, 0x0e002c00}, D}, /* smov, umov */
    {{0, 0}, NONE},
};

static const struct row scalable_vectors[] = {
    {{0xff20fc00, 0x04204400}, N}, /* index */
    {{0xff20fc00, 0x04204800}, M},
    {{0xff20fc00, 0x04204c00}, N | M},
    {{0xffa0f000, 0x04205000}, D | M}, /* addvl, addpl */
    {{0xffa0f000, 0x04a05000}, D},     /* rdvl */
    {{0xff20e000, 0x0420e000}, D},     /* element counts */
    {{0xff3ffc00, 0x05203800}, N},     /* dup */
    {{0xff3ffc00, 0x05243800}, N},     /* insr */
    {{0xff3fe000, 0x0528a000}, N},     /* cpy */
    {{0xff2ee000, 0x0520a000}, D},     /* lasta, clasta and their like */
    {{0xff20c000, 0x25200000}, N | M}, /* while, cterm */
    {{0xff20c210, 0x25204000}, SELECTOR},
    {{0xff20f010, 0x25207010}, NONE},  /* predicates from counters */
    {{0xff20c010, 0x25204010}, N | M}, /* while, to several predicates */
    {{0xff38c000, 0x25208000}, D},     /* cntp */
    {{0xff38f800, 0x25288800}, D},     /* incp and its like */
    {{0x80000000, 0x00000000}, NONE},

    /* 32-bit gathers. */
    {{0xffc0e000, 0x85800000}, N},
    {{0xffc0e000, 0x85804000}, N},
    {{0xfe60c000, 0x84008000}, M},
    {{0xfe60e000, 0x8400c000}, N | M},
    {{0xfe60e000, 0x8400e000}, NONE},
    {{0xfe608000, 0x84208000}, NONE},
    {{0xfe000000, 0x84000000}, N},
    /* Contiguous loads. */
    {{0xfe00e000, 0xa4002000}, N},
    {{0xfe00a000, 0xa400a000}, N},
    {{0xfe000000, 0xa4000000}, N | M},
    /* 64-bit gathers. */
    {{0xfe60e000, 0xc400e000}, NONE},
    {{0xfe608000, 0xc4008000}, M},
    {{0xfe608000, 0xc4208000}, NONE},
    {{0xfe000000, 0xc4000000}, N},
    /* Stores. */
    {{0xffc0a000, 0xe5800000}, N},
    {{0xfe20e000, 0xe4200000}, N | M},
    {{0xfe00e000, 0xe4000000}, N},
    {{0xfe00e000, 0xe4002000}, M},
    {{0xfe00c000, 0xe4004000}, N | M},
    {{0xfe40e000, 0xe440a000}, NONE},
    {{0, 0}, N},
};

static const struct row reserved[] = {
    {{0xffff0000, 0}, NONE}, /* udf */
};

struct group {
    const struct row *rows;
    size_t count;
};

#define GROUP(rows) ((struct group){rows, COUNT_OF(rows)})

static struct group group_of(uint32_t word)
{
    unsigned code = bits_at(word, 25, 4);
    if (code >> 1 == 4)
        return GROUP(immediates);
    if (code >> 1 == 5)
        return GROUP(branches_and_system);
    if ((code & 5) == 4)
        return GROUP(loads_and_stores);
    if ((code & 7) == 5)
        return GROUP(registers);
    if ((code & 7) == 7)
        return GROUP(floats_and_vectors);
    return code == 2 ? GROUP(scalable_vectors) : GROUP(reserved);
}

regset_t a64_registers_named(uint32_t word, enum operands operands)
{
    const unsigned named[] = {register_at(word, FIELD_D),
                              register_at(word, FIELD_N),
                              register_at(word, FIELD_A),
                              register_at(word, FIELD_M),
                              register_at(word, FIELD_D) + 1,
                              register_at(word, FIELD_M) + 1,
                              LINK,
                              X16,
                              X17,
                              12 + bits_at(word, FIELD_M, 2)};
    regset_t regs = 0;
    for (unsigned left = operands; left; left &= left - 1)
        regs |= reg_bit(named[__builtin_ctz(left)]);
    return regs;
}

enum operands a64_operands_of(uint32_t word)
{
    struct group group = group_of(word);
    for (const struct row *row = group.rows; row < group.rows + group.count; row++)
        if (matches(word, row->pattern))
            return row->operands;
    return REFUSED;
}

bool a64_find_registers(uint32_t word, regset_t *out)
{
    enum operands operands = a64_operands_of(word);
    *out = a64_registers_named(word, operands & (REFUSED - 1)) & ~reg_bit(SP);
    return operands != REFUSED;
}
