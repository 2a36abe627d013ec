/* The parts of tools' statements. They may all use the helper. */
#include "arch/aarch64/aarch64.h"

void cpu_move_any(struct emitter *e, unsigned to, unsigned from)
{
    a64_move_with_sp(e, to, from);
}

void cpu_slot_address(struct emitter *e, unsigned to, size_t offset)
{
    a64_add_constant(e, to, e->base, (int32_t)align_down(offset, KIB(4)));
    if (offset % KIB(4))
        a64_add_constant(e, to, to, (int32_t)(offset % KIB(4)));
}

void cpu_thread_pointer(struct emitter *e, unsigned to)
{
    a64_put(e, 0xd53bd040 | to);
}

static uint32_t sized(uint32_t access, size_t size)
{
    return access | (uint32_t)__builtin_ctzll(size) << 30;
}

void cpu_read(struct emitter *e, unsigned to, unsigned address, size_t size)
{
    a64_put_with(e, sized(0x39400000, size), to, address, 0);
}

void cpu_write(struct emitter *e, unsigned address, int32_t offset, unsigned from, size_t size)
{
    a64_put_with(e, sized(0x38000000, size) | (uint32_t)offset << 12, from, address, 0);
}

void cpu_publish(struct emitter *e, size_t offset, unsigned from, unsigned spare)
{
    const uint32_t store_release = 0xc89ffc00;
    a64_add_constant(e, spare, e->base, (int32_t)offset);
    a64_put_with(e, store_release, from, spare, 0);
}

void cpu_compute(struct emitter *e, enum perch_operator operation, unsigned left, unsigned right)
{
    enum {
        ZERO = 31,
        EQ = 0x0,
        NE = 0x1,
        LO = 0x3,
        HI = 0x8,
        LT = 0xb,
        GT = 0xc,
    };
    static const uint32_t words[] = {
        [PERCH_ADD] = 0x8b000000, [PERCH_SUBTRACT] = 0xcb000000, [PERCH_MULTIPLY] = 0x9b007c00,
        [PERCH_AND] = 0x8a000000, [PERCH_OR] = 0xaa000000,       [PERCH_XOR] = 0xca000000,
    };
    static const uint32_t conditions[] = {
        [PERCH_EQUAL] = EQ, [PERCH_UNEQUAL] = NE, [PERCH_BELOW] = LO,
        [PERCH_ABOVE] = HI, [PERCH_LESS] = LT,    [PERCH_GREATER] = GT,
    };
    const uint32_t compare = 0xeb000000;
    const uint32_t one_unless = 0x9a800400;
    if (operation <= PERCH_XOR) {
        a64_put_with(e, words[operation], left, left, right);
        return;
    }
    a64_put_with(e, compare, ZERO, left, right);
    a64_put_with(e, one_unless | (conditions[operation] ^ 1) << 12, left, ZERO, ZERO);
}

bool cpu_compute_with(struct emitter *e, enum perch_operator operation, unsigned left,
                      uint64_t right)
{
    unsigned amount = right % 64;
    if (operation == PERCH_ADD && right + KIB(4) - 1 < 2 * KIB(4) - 1)
        a64_add_constant(e, left, left, (int32_t)right);
    else if (operation == PERCH_SHIFT_LEFT)
        a64_shift_bits(e, left, left, amount, 64 - amount);
    else if (operation == PERCH_SHIFT_RIGHT)
        a64_put_with(e, 0xd340fc00, left, left, amount);
    else if (operation == PERCH_SHIFT_SIGNED)
        a64_put_with(e, 0x9340fc00, left, left, amount);
    else
        return false;
    return true;
}

void cpu_add_to_slot(struct emitter *e, size_t offset, unsigned amount, unsigned spare)
{
    cpu_slot_address(e, HELPER, align_down(offset, KIB(4)));
    a64_load(e, spare, HELPER, (int32_t)(offset % KIB(4)));
    a64_add(e, spare, spare, amount);
    a64_store(e, HELPER, (int32_t)(offset % KIB(4)), spare);
}

void cpu_pack_flags(struct emitter *e)
{
    a64_read_flags(e, HELPER);
    cpu_store(e, IN_SLOT(packed_flags), HELPER);
}

void cpu_unpack_flags(struct emitter *e)
{
    cpu_load(e, HELPER, IN_SLOT(packed_flags));
    a64_write_flags(e, HELPER);
}

uint64_t a64_unpack_flags(uint64_t flags, uint64_t packed)
{
    const uint64_t conditions = UINT64_C(0xf) << 28;
    return (flags & ~conditions) | (packed & conditions);
}

addr_t cpu_skip_if_zero(struct emitter *e, unsigned reg)
{
    return a64_skip_if(e, if_zero(reg)) - INSN_SIZE;
}

addr_t cpu_address_ahead(struct emitter *e, unsigned to)
{
    a64_put(e, 0x10000000 | to);
    return emit_address(e) - INSN_SIZE;
}

/* In words, adr has its distance where a conditional branch has. */
void cpu_land_address(struct emitter *e, addr_t site)
{
    cpu_link(emit_memory(e, site), site, emit_address(e));
}
