/* The code for the operations that passes insert. */
#include "arch/aarch64/aarch64.h"

void cpu_append_step(struct emitter *e)
{
    unsigned cursor = emit_hold_cursor(e);
    a64_add_constant(e, cursor, cursor, 1);
}

/* Puts a tag in the helper, and returns the cursor's register. */
static unsigned prepare_tag(struct emitter *e, enum step_tag tag)
{
    unsigned cursor = emit_hold_cursor(e);
    emit_borrow(e, HELPER);
    cpu_constant(e, HELPER, tag);
    return cursor;
}

void cpu_mark_not_taken(struct emitter *e)
{
    a64_store_byte(e, prepare_tag(e, STEP_NOT_TAKEN), -1, HELPER);
}

void cpu_append_target(struct emitter *e, unsigned target)
{
    unsigned cursor = prepare_tag(e, STEP_TARGET);
    a64_store(e, cursor, 1, target);
    a64_store_byte_and_advance(e, cursor, STEP_WIDE_SIZE, HELPER);
    e->state.cursor_adjust -= STEP_WIDE_SIZE;
}

void cpu_append_stamp(struct emitter *e)
{
    unsigned cursor = emit_hold_cursor(e);
    emit_borrow(e, HELPER);
    a64_read_ticks(e, HELPER);
    a64_store(e, cursor, 1, HELPER);
    cpu_constant(e, HELPER, MARK_STAMP);
    a64_store_byte_and_advance(e, cursor, STEP_WIDE_SIZE, HELPER);
    e->state.cursor_adjust -= STEP_WIDE_SIZE;
}

void cpu_read_at(struct emitter *e, unsigned to, addr_t address, size_t size)
{
    cpu_constant(e, to, address);
    cpu_read(e, to, to, size);
}

void cpu_check_ring(struct emitter *e, bool flags_dead, enum exit_reason reason)
{
    (void)flags_dead;
    uint32_t if_full = if_bit_set(emit_hold_cursor(e), __builtin_ctz(CHUNK_FULL));
    a64_branch(e, if_full, aim_at(emit_exit_aside(e, reason)));
}

static void add_to_word(struct emitter *e, unsigned through, unsigned base, size_t offset,
                        int32_t amount)
{
    a64_load(e, through, base, (int32_t)offset);
    a64_add_constant(e, through, through, amount);
    a64_store(e, base, (int32_t)offset, through);
}

void cpu_count_down(struct emitter *e, const struct insn *last, enum exit_reason reason)
{
    (void)last;
    unsigned count = HELPER;
    if (e->version == VERSION_CHECKING) {
        count = emit_hold_cursor(e);
        a64_add_constant(e, count, count, -1);
    } else {
        emit_borrow(e, count);
        add_to_word(e, count, e->base, IN_SLOT(countdown), -1);
    }
    a64_branch(e, if_zero(count), aim_at(emit_exit_aside(e, reason)));
}

/* Adds as much of an offset as a load cannot, and returns the rest. */
static size_t approach(struct emitter *e, unsigned to, unsigned from, size_t offset)
{
    _Static_assert(COUNTING_SLOT_END <= MIB(16), "one addition must do");
    a64_add_constant(e, to, from, (int32_t)align_down(offset, KIB(4)));
    return offset % KIB(4);
}

void cpu_count(struct emitter *e, size_t offset, bool flags_dead)
{
    (void)flags_dead;
    emit_borrow(e, SCRATCH);
    emit_borrow(e, HELPER);
    add_to_word(e, SCRATCH, HELPER, approach(e, HELPER, e->base, offset), 1);
}

/* The spare register gets where the pair would be in a row that starts at the slot. */
void cpu_find_column(struct emitter *e)
{
    a64_shift_bits(e, SPARE, SCRATCH, __builtin_ctz(sizeof(struct pair)), __builtin_ctz(PAIR_ROW));
    a64_add(e, SPARE, SPARE, e->base);
}

void cpu_count_in_row(struct emitter *e, size_t row_offset, addr_t if_absent)
{
    size_t rest = approach(e, HELPER, SPARE, row_offset);
    a64_load(e, HELPER, HELPER, (int32_t)(rest + offsetof(struct pair, tag)));
    a64_add(e, HELPER, HELPER, SCRATCH);
    a64_add_constant(e, HELPER, HELPER, -UNCOUNTED_TARGET);
    a64_branch(e, if_not_zero(HELPER), aim_at(if_absent));
    approach(e, SPARE, SPARE, row_offset);
    add_to_word(e, HELPER, SPARE, rest + offsetof(struct pair, count), 1);
}
