/* The memory that loads and stores touch. Only the classes that operands.c lists come here. */
#include "arch/aarch64/operands.h"

struct access {
    struct memory_operand memory; /* neither read nor written by a prefetch */
    bool updates_base;
    struct operand_roles roles; /* of all but the base; all zero for a plain load or store */
};

static bool bit_at(uint32_t word, unsigned position)
{
    return bits_at(word, position, 1);
}

static bool is_vector(uint32_t word)
{
    return bit_at(word, 26);
}

static uint64_t signed_at(uint32_t word, unsigned low, unsigned count)
{
    return sign_extend(bits_at(word, low, count), count);
}

static void transfer(struct access *access, bool is_load, uint32_t size)
{
    access->memory.reads = is_load;
    access->memory.writes = !is_load;
    access->memory.size = size;
}

/* Most classes have two bits for this: 1 adds the offset afterwards, and 3 beforehand. */
static void add_offset(struct access *access, unsigned mode, uint64_t offset)
{
    access->memory.displacement = mode == 1 ? 0 : offset;
    access->updates_base = mode & 1;
}

static void literal(uint32_t word, addr_t address, struct access *access)
{
    unsigned kind = bits_at(word, 30, 2);
    access->memory.base = NO_REGISTER;
    access->memory.displacement = address;
    if (kind != 3)
        transfer(access, true, 4U << (is_vector(word) ? kind : kind & 1));
}

static void exclusive_or_ordered(uint32_t word, struct access *access)
{
    bool is_ordered = bit_at(word, 23);
    bool is_load = bit_at(word, 22);
    bool is_pair = bit_at(word, 21) && !is_ordered;
    transfer(access, is_load, is_pair ? 8U << bit_at(word, 30) : 1U << bits_at(word, 30, 2));
    if (bit_at(word, 21) && (is_ordered || !bit_at(word, 31))) { /* cas, casp */
        access->memory.reads = access->memory.writes = true;
        access->roles = (struct operand_roles){D | D_PAIR | M | M_PAIR, M | M_PAIR, NONE};
    } else if (!is_ordered && !is_load) {
        access->roles = (struct operand_roles){D | A, M, NONE};
    }
}

static void pair(uint32_t word, struct access *access)
{
    unsigned kind = bits_at(word, 30, 2);
    uint32_t each = 4U << (is_vector(word) ? kind : kind >> 1);
    bool sets_tag = IS(word, 0xfe400000, 0x68000000); /* stgp */
    transfer(access, bit_at(word, 22), sets_tag ? 16 : 2 * each);
    add_offset(access, bits_at(word, 23, 2), signed_at(word, 15, 7) * (sets_tag ? 16 : each));
}

static uint32_t structure_size(uint32_t word)
{
    static const uint8_t vectors[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    if (!bit_at(word, 24))
        return vectors[bits_at(word, 12, 4)] * (8U << bit_at(word, 30));
    const unsigned scales[] = {0, 1, 2 + bits_at(word, 10, 1), bits_at(word, 10, 2)};
    unsigned lanes = 1 + (bits_at(word, 13, 1) << 1 | bits_at(word, 21, 1));
    return lanes << scales[bits_at(word, 14, 2)];
}

/* Returns the logarithm of the size. */
static unsigned one_register(uint32_t word, struct access *access)
{
    unsigned scale = bits_at(word, 30, 2);
    unsigned kind = bits_at(word, 22, 2);
    if (is_vector(word)) {
        scale |= kind >> 1 << 2;
        transfer(access, kind & 1, 1U << scale);
    } else if (scale != 3 || kind != 2) {
        transfer(access, kind != 0, 1U << scale);
    }
    return scale;
}

static void indexed(uint32_t word, struct access *access)
{
    struct memory_operand *memory = &access->memory;
    unsigned scale = one_register(word, access);
    if (register_at(word, FIELD_M) == SP)
        return;
    memory->index = (uint8_t)register_at(word, FIELD_M);
    memory->shift = bit_at(word, 12) ? (uint8_t)scale : 0;
    if (!bit_at(word, 13))
        memory->index_form = bit_at(word, 15) ? INDEX_SIGNED_32 : INDEX_UNSIGNED_32;
}

static void atomic(uint32_t word, struct access *access)
{
    transfer(access, true, 1U << bits_at(word, 30, 2));
    access->memory.writes = bits_at(word, 12, 4) != 0xc; /* ldapr */
}

/* The base has a signature in it. */
static void authenticated(uint32_t word, struct access *access)
{
    transfer(access, true, sizeof(uint64_t));
    access->memory.is_unknown = true;
    access->updates_base = bit_at(word, 11);
}

/* Tags are not counted as memory, but some of these also zero the data. */
static void tags(uint32_t word, struct access *access)
{
    const uint32_t granule = 16;
    unsigned kind = bits_at(word, 22, 2);
    unsigned mode = bits_at(word, 10, 2);
    access->roles = (struct operand_roles){D, NONE, mode ? D : NONE};
    if (mode) {
        add_offset(access, mode, signed_at(word, 12, 9) * granule);
        if (kind & 1)
            transfer(access, false, granule << (kind >> 1));
    } else if (kind & 1) {
        access->roles = (struct operand_roles){kind == 1 ? D : NONE, D, NONE};
    } else if (kind == 0) {
        access->memory.writes = access->memory.is_unknown = true;
    }
}

static void describe(uint32_t word, addr_t target, struct access *access)
{
    if (IS(word, LITERAL_LOAD)) {
        literal(word, target, access);
    } else if (IS(word, 0x3f000000, 0x08000000)) {
        exclusive_or_ordered(word, access);
    } else if (IS(word, 0x3a000000, 0x28000000)) {
        pair(word, access);
    } else if (IS(word, 0xbe000000, 0x0c000000)) {
        transfer(access, bit_at(word, 22), structure_size(word));
        access->updates_base = bit_at(word, 23);
    } else if (IS(word, 0x3b000000, 0x39000000)) {
        unsigned scale = one_register(word, access);
        access->memory.displacement = (uint64_t)bits_at(word, 10, 12) << scale;
    } else if (!bit_at(word, 21)) {
        one_register(word, access);
        add_offset(access, bits_at(word, 10, 2), signed_at(word, 12, 9));
    } else if (bit_at(word, 24)) {
        tags(word, access);
    } else if (bit_at(word, 10)) {
        authenticated(word, access);
    } else if (bit_at(word, 11)) {
        indexed(word, access);
    } else {
        atomic(word, access);
    }
}

struct operand_roles a64_view_access(const struct insn *insn, struct insn_view *out)
{
    uint32_t word = word_at(insn->bytes);
    struct access access = {
        .memory = {.base = (uint8_t)register_at(word, FIELD_N), .index = NO_REGISTER}};
    describe(word, insn->target, &access);
    if (access.memory.reads || access.memory.writes)
        out->operands[out->operand_count++] = access.memory;
    out->uses_vectors = is_vector(word);

    struct operand_roles roles = access.roles;
    if (!roles.read && !roles.written)
        roles = access.memory.reads ? (struct operand_roles){M, D | A, NONE}
                                    : (struct operand_roles){D | A | M, NONE, NONE};
    return (struct operand_roles){roles.read | N, roles.written | (access.updates_base ? N : NONE),
                                  roles.may_be_sp | N};
}
