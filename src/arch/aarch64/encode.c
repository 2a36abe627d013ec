#include "arch/aarch64/encode.h"

#define LOAD_LITERAL 0x58000000U

void a64_put(struct emitter *e, uint32_t word)
{
    emit_instruction(e, (const uint8_t *)&word, sizeof word);
}

void a64_put_with(struct emitter *e, uint32_t word, unsigned d, unsigned n, unsigned m)
{
    a64_put(e, word | d << FIELD_D | n << FIELD_N | m << FIELD_M);
}

static uint32_t low_bits(int64_t value, unsigned count)
{
    return (uint32_t)value & ((1U << count) - 1);
}

static bool fits(uint64_t value, unsigned bits)
{
    return (value + (UINT64_C(1) << (bits - 1))) >> bits == 0;
}

static bool reaches(uint32_t word, uint64_t distance)
{
    return fits(distance, distance_field_of(word).count + 2);
}

uint32_t a64_with_distance(uint32_t word, uint64_t distance)
{
    struct distance_field field = distance_field_of(word);
    if (!reaches(word, distance))
        abort();
    return (word & ~(low_bits(-1, field.count) << field.low)) |
           low_bits((int64_t)(distance / INSN_SIZE), field.count) << field.low;
}

void cpu_move(struct emitter *e, unsigned to, unsigned from)
{
    a64_put_with(e, 0xaa0003e0, to, 0, from);
}

void a64_add_constant(struct emitter *e, unsigned to, unsigned from, int32_t amount)
{
    uint32_t size = (uint32_t)abs(amount);
    uint32_t operand = size < KIB(4) ? size : 1 << 12 | size >> 12;
    a64_put_with(e, (amount < 0 ? 0xd1000000 : 0x91000000) | operand << 10, to, from, 0);
}

void a64_add(struct emitter *e, unsigned to, unsigned left, unsigned right)
{
    a64_put_with(e, 0x8b000000, to, left, right);
}

void a64_subtract_low16(struct emitter *e, unsigned to, unsigned left, unsigned right,
                        unsigned shift)
{
    a64_put_with(e, 0xcb202000 | shift << 10, to, left, right);
}

void a64_exclusive_or(struct emitter *e, unsigned to, unsigned left, unsigned right)
{
    a64_put_with(e, 0xca000000, to, left, right);
}

static uint32_t bit_field(unsigned position, unsigned count)
{
    return -position % 64 << 16 | (count - 1) << 10;
}

void a64_insert_bits(struct emitter *e, unsigned to, unsigned from, unsigned position,
                     unsigned count)
{
    a64_put_with(e, 0xb3400000 | bit_field(position, count), to, from, 0);
}

void a64_shift_bits(struct emitter *e, unsigned to, unsigned from, unsigned position,
                    unsigned count)
{
    a64_put_with(e, 0xd3400000 | bit_field(position, count), to, from, 0);
}

static uint64_t distance_to_page(const struct emitter *e, uint64_t value)
{
    return value - align_down(emit_address(e), KIB(4));
}

static bool is_page_in_reach(const struct emitter *e, uint64_t value)
{
    return value % KIB(4) == 0 && fits(distance_to_page(e, value), 33);
}

/* Literals fill a section from its end. */
static uint64_t distance_to_literal(const struct emitter *e)
{
    return e->section->limit - sizeof(uint64_t) - e->section->offset;
}

bool a64_is_simple_constant(const struct emitter *e, uint64_t value)
{
    return value <= UINT16_MAX || is_page_in_reach(e, value) ||
           reaches(LOAD_LITERAL, distance_to_literal(e));
}

static void load_literal(struct emitter *e, unsigned to, uint64_t value)
{
    uint32_t load = a64_with_distance(LOAD_LITERAL | to, distance_to_literal(e));
    e->section->limit -= (uint32_t)sizeof value;
    memcpy(e->section->memory + e->section->limit, &value, sizeof value);
    /* A core may reach the load by a prediction, with nothing to order it. If it fetches the new
     * instruction, it must find the new literal. */
    atomic_thread_fence(memory_order_release);
    a64_put(e, load);
}

static void move_wide(struct emitter *e, unsigned to, uint64_t value)
{
    a64_put(e, 0xd2800000 | low_bits((int64_t)value, 16) << 5 | to);
    for (unsigned part = 1; part < 4; part++)
        if ((uint16_t)(value >> 16 * part))
            a64_put(e,
                    0xf2800000 | part << 21 | (uint32_t)(uint16_t)(value >> 16 * part) << 5 | to);
}

void cpu_constant(struct emitter *e, unsigned to, uint64_t value)
{
    int64_t pages = (int64_t)(distance_to_page(e, value) / KIB(4));
    if (value <= UINT16_MAX || !a64_is_simple_constant(e, value))
        move_wide(e, to, value);
    else if (is_page_in_reach(e, value))
        a64_put(e, 0x90000000 | low_bits(pages, 2) << 29 | low_bits(pages / 4, 19) << 5 | to);
    else
        load_literal(e, to, value);
}

/* An offset is scaled and unsigned, or else has nine bits. */
static void put_access(struct emitter *e, uint32_t word, unsigned reg, unsigned base,
                       int32_t offset)
{
    int32_t size = 1 << (word >> 30);
    bool is_scaled = offset >= 0 && offset % size == 0;
    a64_put_with(
        e,
        word | (is_scaled ? 1 << 24 | (uint32_t)(offset / size) << 10 : low_bits(offset, 9) << 12),
        reg, base, 0);
}

void a64_load(struct emitter *e, unsigned to, unsigned base, int32_t offset)
{
    put_access(e, 0xf8400000, to, base, offset);
}

void a64_store(struct emitter *e, unsigned base, int32_t offset, unsigned from)
{
    put_access(e, 0xf8000000, from, base, offset);
}

void a64_store_byte(struct emitter *e, unsigned base, int32_t offset, unsigned from)
{
    put_access(e, 0x38000000, from, base, offset);
}

void a64_store_byte_and_advance(struct emitter *e, unsigned base, int32_t amount, unsigned from)
{
    a64_put_with(e, 0x38000400 | low_bits(amount, 9) << 12, from, base, 0);
}

void a64_load_pair(struct emitter *e, unsigned first, unsigned second, unsigned base,
                   int32_t offset)
{
    a64_put_with(e, 0xa9400000 | low_bits(offset / 8, 7) << 15 | second << FIELD_A, first, base, 0);
}

void a64_store_pair(struct emitter *e, unsigned base, int32_t offset, unsigned first,
                    unsigned second)
{
    a64_put_with(e, 0xa9000000 | low_bits(offset / 8, 7) << 15 | second << FIELD_A, first, base, 0);
}

void cpu_load(struct emitter *e, unsigned to, size_t offset)
{
    a64_load(e, to, e->base, (int32_t)offset);
}

void cpu_store(struct emitter *e, size_t offset, unsigned from)
{
    a64_store(e, e->base, (int32_t)offset, from);
}

void cpu_store_constant32(struct emitter *e, size_t offset, uint32_t value)
{
    emit_borrow(e, HELPER);
    cpu_constant(e, HELPER, value);
    put_access(e, 0xb8000000, HELPER, e->base, (int32_t)offset);
}

void a64_read_ticks(struct emitter *e, unsigned to)
{
    a64_put(e, 0xd53be040 | to);
}

void a64_read_flags(struct emitter *e, unsigned to)
{
    a64_put(e, 0xd53b4200 | to);
}

void a64_write_flags(struct emitter *e, unsigned from)
{
    a64_put(e, 0xd51b4200 | from);
}

void cpu_syscall_instruction(struct emitter *e)
{
    a64_put(e, SVC);
}

void a64_jump_register(struct emitter *e, unsigned reg)
{
    a64_put_with(e, 0xd61f0000, 0, reg, 0);
}

void a64_call_register(struct emitter *e, unsigned reg)
{
    a64_put_with(e, 0xd63f0000, 0, reg, 0);
}

void a64_return_register(struct emitter *e, unsigned reg)
{
    a64_put_with(e, 0xd65f0000, 0, reg, 0);
}

void cpu_align(struct emitter *e)
{
    while (emit_address(e) % 16)
        a64_put(e, NOP);
}

uint32_t a64_opposite(uint32_t branch)
{
    if (!IS(branch, BRANCH_ON_FLAGS))
        return branch ^ 1 << 24;
    return bits_at(branch, 1, 3) == 7 ? NOP : branch ^ 1;
}

addr_t a64_skip_if(struct emitter *e, uint32_t branch)
{
    a64_put(e, branch);
    return emit_address(e);
}

addr_t cpu_skip(struct emitter *e)
{
    return a64_skip_if(e, JUMP);
}

void cpu_land(struct emitter *e, addr_t mark)
{
    addr_t site = mark - INSN_SIZE;
    if (word_at(emit_memory(e, site)) != NOP)
        cpu_land_site(emit_memory(e, site), site, aim_at(emit_address(e)));
}

/* While another core runs it, the manual allows one instruction to be replaced by another only if
 * both are among a few, such as b and bl. So a link is always one of those, and a conditional
 * branch skips it. So does one that would not reach. A conditional branch has no effects, so a
 * thread that stands on the second instruction has not yet made it. */
addr_t a64_branch(struct emitter *e, uint32_t branch, struct aim aim)
{
    bool is_direct = IS(branch, BRANCH_OR_CALL) || aim.kind == AIM_NEAR ||
                     (aim.kind == AIM_KNOWN && reaches(branch, aim.address - emit_address(e)));
    addr_t over = is_direct ? 0 : a64_skip_if(e, a64_opposite(branch));
    addr_t site = emit_address(e);
    a64_put(e, a64_with_distance(is_direct ? branch : JUMP,
                                 aim.kind == AIM_KNOWN ? aim.address - site : 0));
    if (over)
        cpu_land(e, over);
    return site;
}

addr_t cpu_jump(struct emitter *e, struct aim aim)
{
    return a64_branch(e, JUMP, aim);
}

addr_t cpu_call(struct emitter *e, struct aim aim)
{
    return a64_branch(e, CALL, aim);
}

bool a64_reaches(const struct emitter *e, addr_t destination)
{
    return reaches(JUMP, destination - emit_address(e));
}

/* There is one arena, and all of its code is within reach. A gate has the helper to go there. */
void cpu_goto(struct emitter *e, addr_t destination)
{
    if (a64_reaches(e, destination)) {
        cpu_jump(e, aim_at(destination));
        return;
    }
    cpu_constant(e, HELPER, destination);
    a64_jump_register(e, HELPER);
}

bool cpu_land_site(uint8_t *site_memory, addr_t site, struct aim aim)
{
    if (!reaches(word_at(site_memory), aim.address - site))
        return false;
    cpu_link(site_memory, site, aim.address);
    return true;
}

void cpu_link(uint8_t *site_memory, addr_t site, addr_t destination)
{
    atomic_store_explicit((_Atomic uint32_t *)site_memory,
                          a64_with_distance(word_at(site_memory), destination - site),
                          memory_order_release);
}
