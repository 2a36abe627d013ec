/* The code for the operations that passes insert. */
#include "arch/x86_64/x86_64.h"

void cpu_append_step(struct emitter *e)
{
    enum reg reg = emit_hold_cursor(e);
    x64_lea(e, reg, at(reg, 1));
}

void cpu_mark_not_taken(struct emitter *e)
{
    x64_store_constant8(e, at(emit_hold_cursor(e), -1), STEP_NOT_TAKEN);
}

void cpu_append_target(struct emitter *e, unsigned target)
{
    enum reg reg = emit_hold_cursor(e);
    x64_store_constant8(e, at(reg, 0), STEP_TARGET);
    x64_store(e, at(reg, 1), target);
    x64_lea(e, reg, at(reg, STEP_WIDE_SIZE));
    e->state.cursor_adjust -= STEP_WIDE_SIZE;
}

/* The second store ends in zeros, as the ring has there anyway. */
void cpu_append_stamp(struct emitter *e)
{
    enum reg reg = emit_hold_cursor(e);
    emit_borrow(e, RAX);
    emit_borrow(e, RDX);
    x64_rdtsc(e);
    x64_store_constant8(e, at(reg, 0), MARK_STAMP);
    x64_store(e, at(reg, 1), RAX);
    x64_store(e, at(reg, 5), RDX);
    emit_give_back(e, reg_bit(RAX) | reg_bit(RDX));
    e->state.parked &= ~(reg_bit(RAX) | reg_bit(RDX));
    x64_lea(e, reg, at(reg, STEP_WIDE_SIZE));
    e->state.cursor_adjust -= STEP_WIDE_SIZE;
}

void cpu_check_ring(struct emitter *e, bool flags_dead, enum exit_reason reason)
{
    enum reg reg = emit_hold_cursor(e);
    if (flags_dead) {
        x64_test16(e, reg);
        e->state.flags |= POINT_FLAGS_DEAD;
        x64_branch(e, IF_SIGN, aim_at(emit_exit_aside(e, reason)));
        return;
    }
    emit_borrow(e, RCX);
    addr_t full = emit_exit_aside(e, reason);
    x64_sign_extend16(e, RCX, reg);
    x64_not(e, RCX);
    x64_swap_bytes32(e, RCX);
    x64_zero_extend8(e, RCX, RCX);
    x64_jump_if_rcx_zero(e, full);
}

static void count_down_keeping_flags(struct emitter *e, enum exit_reason reason)
{
    bool is_held = e->version == VERSION_CHECKING;
    enum reg count = is_held ? emit_hold_cursor(e) : RCX;
    cpu_borrow_helper(e);
    addr_t counted = emit_exit_aside(e, reason);
    if (!is_held)
        x64_load(e, RCX, SLOT(countdown));
    x64_lea(e, RCX, at(count, -1));
    if (is_held)
        cpu_move(e, count, RCX);
    else
        x64_store(e, SLOT(countdown), RCX);
    x64_jump_if_rcx_zero(e, counted);
}

/* It stands in front of the last instruction before the branch, which kills the flags. The runtime
 * is to be entered at the branch, so the way there has a copy of that instruction. */
static void count_down_with_flags(struct emitter *e, const struct insn *last)
{
    if (e->version == VERSION_CHECKING)
        x64_decrement_register(e, emit_hold_cursor(e));
    else
        x64_decrement(e, SLOT(countdown));
    e->state.flags |= POINT_FLAGS_DEAD;
    struct emitter aside = emit_aside(e);
    addr_t counted = emit_address(&aside);
    cpu_copy(&aside, last);
    emit_pass(&aside, last);
    emit_exit(&aside, EXIT_COUNTED_AT_BRANCH);
    x64_branch(e, IF_ZERO, aim_at(counted));
}

void cpu_count_down(struct emitter *e, const struct insn *last, enum exit_reason reason)
{
    if (last)
        count_down_with_flags(e, last);
    else
        count_down_keeping_flags(e, reason);
}

static void increment_through(struct emitter *e, enum reg reg, struct mem counter)
{
    x64_load(e, reg, counter);
    x64_lea(e, reg, at(reg, 1));
    x64_store(e, counter, reg);
}

void cpu_count(struct emitter *e, size_t offset, bool flags_dead)
{
    struct mem counter = in_slot(offset);
    if (flags_dead) {
        x64_increment(e, counter);
        e->state.flags |= POINT_FLAGS_DEAD;
        return;
    }
    regset_t any = e->layout.parked & ~reg_bit(e->layout.cursor) & ~reg_bit(e->base);
    regset_t idle = any & ~e->present;
    enum reg reg = (enum reg)__builtin_ctz(idle ? idle : any ? any : reg_bit(SCRATCH));
    emit_borrow(e, reg);
    increment_through(e, reg, counter);
}

/* The spare register gets the pair's distance from the start of the row, in words. */
void cpu_find_column(struct emitter *e)
{
    emit_borrow(e, RCX);
    x64_lea(e, SPARE, at_sum(SCRATCH, SCRATCH, 0));
    x64_zero_extend16(e, SPARE, SPARE);
}

void cpu_count_in_row(struct emitter *e, size_t row_offset, addr_t if_absent)
{
    x64_load(e, RCX, in_slot_at_times_8(SPARE, row_offset + offsetof(struct pair, tag)));
    x64_jump_unless_zero(e, at_sum(RCX, SCRATCH, -UNCOUNTED_TARGET), if_absent);
    increment_through(e, RCX, in_slot_at_times_8(SPARE, row_offset + offsetof(struct pair, count)));
}
