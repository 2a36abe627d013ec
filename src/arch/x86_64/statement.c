/* The parts of tools' statements. */
#include "arch/x86_64/x86_64.h"

void cpu_move_any(struct emitter *e, unsigned to, unsigned from)
{
    cpu_move(e, to, from);
}

void cpu_slot_address(struct emitter *e, unsigned to, size_t offset)
{
    x64_load(e, to, SLOT(self));
    x64_lea(e, to, at(to, (int32_t)offset));
}

void cpu_thread_pointer(struct emitter *e, unsigned to)
{
    x64_load_thread_pointer(e, to);
}

void cpu_read(struct emitter *e, unsigned to, unsigned address, size_t size)
{
    x64_load_sized(e, to, at(address, 0), size);
}

void cpu_write(struct emitter *e, unsigned address, int32_t offset, unsigned from, size_t size)
{
    x64_store_sized(e, at(address, offset), from, size);
}

void cpu_publish(struct emitter *e, size_t offset, unsigned from, unsigned spare)
{
    (void)spare;
    cpu_store(e, offset, from);
}

void cpu_compute(struct emitter *e, enum perch_operator operation, unsigned left, unsigned right)
{
    static const enum x64_operation operations[] = {
        [PERCH_SUBTRACT] = X64_SUBTRACT, [PERCH_MULTIPLY] = X64_MULTIPLY,
        [PERCH_AND] = X64_AND,           [PERCH_OR] = X64_OR,
        [PERCH_XOR] = X64_XOR,
    };
    static const uint8_t conditions[] = {
        [PERCH_EQUAL] = IF_ZERO,  [PERCH_UNEQUAL] = IF_NOT_ZERO, [PERCH_BELOW] = IF_BELOW,
        [PERCH_ABOVE] = IF_ABOVE, [PERCH_LESS] = IF_LESS,        [PERCH_GREATER] = IF_GREATER,
    };
    if (operation == PERCH_ADD) {
        x64_lea(e, left, at_sum(left, right, 0));
    } else if (operation <= PERCH_XOR) {
        x64_operate(e, operations[operation], left, right);
    } else {
        x64_operate(e, X64_COMPARE, left, right);
        x64_set_if(e, conditions[operation], left);
        x64_zero_extend8(e, left, left);
    }
}

bool cpu_compute_with(struct emitter *e, enum perch_operator operation, unsigned left,
                      uint64_t right)
{
    static const enum x64_shift shifts[] = {X64_LEFT, X64_RIGHT, X64_RIGHT_SIGNED};
    if (operation == PERCH_ADD && fits_32((int64_t)right))
        x64_lea(e, left, at(left, (int32_t)right));
    else if (operation >= PERCH_SHIFT_LEFT && operation <= PERCH_SHIFT_SIGNED)
        x64_shift(e, shifts[operation - PERCH_SHIFT_LEFT], left, right % 64);
    else
        return false;
    return true;
}

void cpu_add_to_slot(struct emitter *e, size_t offset, unsigned amount, unsigned spare)
{
    cpu_load(e, spare, offset);
    x64_lea(e, spare, at_sum(spare, amount, 0));
    cpu_store(e, offset, spare);
}

/* lahf has all but the overflow flag. That goes in the low byte, where adding 127 brings it back.
 */
void cpu_pack_flags(struct emitter *e)
{
    x64_lahf(e);
    x64_set_if(e, IF_OVERFLOW, RAX);
    x64_store(e, SLOT(packed_flags), RAX);
}

void cpu_unpack_flags(struct emitter *e)
{
    x64_load(e, RAX, SLOT(packed_flags));
    x64_add_to_al(e, INT8_MAX);
    x64_sahf(e);
}

uint64_t x64_unpack_flags(uint64_t flags, uint64_t packed)
{
    const uint64_t in_low_byte = 0xd5;
    const uint64_t direction = 1 << 10;
    const uint64_t overflow = 1 << 11;
    return (flags & ~(in_low_byte | overflow)) | (packed >> 8 & in_low_byte) |
           (packed & 1 ? overflow : 0) | (packed & X64_PACKED_DIRECTION ? direction : 0);
}

addr_t cpu_skip_if_zero(struct emitter *e, unsigned reg)
{
    const size_t beyond_short_reach = 256;
    (void)reg;
    x64_jump_if_rcx_zero(e, emit_address(e) + beyond_short_reach);
    return emit_address(e) - sizeof(int32_t);
}

addr_t cpu_address_ahead(struct emitter *e, unsigned to)
{
    const uint8_t lea[] = {to < R8 ? 0x48 : 0x4c, 0x8d, (uint8_t)((to & 7) << 3 | 5), 0, 0, 0, 0};
    emit_instruction(e, lea, sizeof lea);
    return emit_address(e) - sizeof(int32_t);
}

void cpu_land_address(struct emitter *e, addr_t site)
{
    cpu_land_site(emit_memory(e, site), site, (struct aim){AIM_FAR, emit_address(e)});
}
