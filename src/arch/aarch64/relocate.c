/* Native instructions, and their operands, at a new address. */
#include "arch/aarch64/aarch64.h"

static void put_own(struct emitter *e, uint32_t word)
{
    e->state.pc_place = PLACE_LINEAR;
    a64_put(e, word);
}

/* One that the instruction does not use. */
static unsigned borrow_other(struct emitter *e, const struct insn *insn)
{
    unsigned reg = insn->uses & reg_bit(HELPER) ? SCRATCH : HELPER;
    emit_borrow(e, reg);
    return reg;
}

static void copy_address(struct emitter *e, const struct insn *insn, unsigned to)
{
    if (a64_is_simple_constant(e, insn->target)) {
        e->state.pc_place = PLACE_LINEAR;
        cpu_constant(e, to, insn->target);
        return;
    }
    unsigned other = borrow_other(e, insn);
    cpu_constant(e, other, insn->target);
    cpu_move(e, to, other);
}

/* It reads the program's own pool, which may have changed since, or fault. */
static void copy_literal_load(struct emitter *e, const struct insn *insn, uint32_t word)
{
    /* By whether it is to a vector register, and then by its kind. The last is undefined. */
    static const uint32_t through_register[2][4] = {
        {0xb9400000, 0xf9400000, 0xb9800000, 0xf9800000},
        {0xbd400000, 0xfd400000, 0x3dc00000, 0xfdc00000}};
    unsigned other = borrow_other(e, insn);
    cpu_constant(e, other, insn->target);
    put_own(e, through_register[bits_at(word, 26, 1)][word >> 30] | other << FIELD_N |
                   register_at(word, FIELD_D));
}

/* A parked scratch register that the instruction only overwrites, as those of a PLT stub do. */
static regset_t overwritten(const struct emitter *e, uint32_t word)
{
    unsigned to = register_at(word, FIELD_D);
    bool is_load = IS(word, 0xffc00000, 0xf9400000) && register_at(word, FIELD_N) != to;
    regset_t parked = e->state.parked & (reg_bit(SCRATCH) | reg_bit(HELPER));
    return is_load || IS(word, ADDRESS) ? parked & reg_bit(to) : 0;
}

void cpu_copy(struct emitter *e, const struct insn *insn)
{
    uint32_t word = word_at(insn->bytes);
    if (word == NOP) /* what it has aligned is elsewhere now */
        return;
    regset_t unread = overwritten(e, word);
    e->present |= unread;
    emit_prepare_for(e, insn);
    e->state.parked |= unread;
    if (IS(word, ADDRESS))
        copy_address(e, insn, register_at(word, FIELD_D));
    else if (IS(word, LITERAL_LOAD))
        copy_literal_load(e, insn, word);
    else
        put_own(e, word);
    e->state.parked &= ~unread;
}

size_t cpu_encode_move(unsigned to, unsigned from, size_t size, uint8_t out[MAX_INSN_SIZE])
{
    uint32_t word = (size == 8 ? 0xaa0003e0 : 0x2a0003e0) | from << FIELD_M | to;
    memcpy(out, &word, sizeof word);
    return sizeof word;
}

/* The cache's pages are not guarded, so a bti does nothing. */
size_t cpu_improve(const struct insn *insn, uint8_t out[MAX_INSN_SIZE])
{
    memcpy(out, insn->bytes, INSN_SIZE);
    return IS(word_at(insn->bytes), 0xffffff3f, 0xd503241f) ? 0 : INSN_SIZE;
}

/* The instruction that authenticates a register as the branch would. */
static uint32_t authentication(uint32_t branch, const struct insn *insn, unsigned reg)
{
    uint32_t with_key = 0xdac11000 | (branch & 1 << 10) | reg;
    if (insn->branch == BRANCH_RETURN)
        return with_key | SP << FIELD_N;
    bool has_modifier = bits_at(branch, 24, 1);
    return with_key | (has_modifier ? register_at(branch, FIELD_D) << FIELD_N : 0x23e0);
}

/* What follows will borrow both, and one store does it. */
static void park_both(struct emitter *e)
{
    regset_t both = reg_bit(SCRATCH) | reg_bit(HELPER);
    if (e->state.parked & both)
        return;
    a64_store_pair(e, e->base, (int32_t)home_of(SCRATCH), SCRATCH, HELPER);
    e->state.parked |= both;
}

/* A pointer that fails becomes one that faults where it leads, or the instruction faults at once,
 * just as the branch would. */
void cpu_load_target(struct emitter *e, const struct insn *insn)
{
    uint32_t word = word_at(insn->bytes);
    bool authenticates = bits_at(word, 11, 1);
    unsigned from =
        authenticates && insn->branch == BRANCH_RETURN ? LINK : register_at(word, FIELD_N);
    emit_give_back(e, insn->uses);
    park_both(e);
    bool scratch_is_modifier = authenticates && register_at(word, FIELD_D) == SCRATCH;
    unsigned reg = scratch_is_modifier ? HELPER : SCRATCH;
    emit_borrow(e, reg);
    if (from != reg)
        cpu_move(e, reg, from);
    if (authenticates)
        a64_put(e, authentication(word, insn, reg));
    if (reg != SCRATCH) {
        emit_borrow(e, SCRATCH);
        cpu_move(e, SCRATCH, reg);
    }
}

unsigned cpu_take_target(struct emitter *e, const struct insn *insn)
{
    const uint32_t jump_to_helper = 0xd61f0000 | HELPER << FIELD_N; /* as in a PLT stub */
    bool is_in_helper = word_at(insn->bytes) == jump_to_helper;
    if (is_in_helper) {
        emit_give_back(e, insn->uses);
        park_both(e);
        emit_borrow(e, SCRATCH);
    } else {
        cpu_load_target(e, insn);
    }
    emit_borrow(e, HELPER);
    return is_in_helper ? HELPER : SCRATCH;
}
