/* The code for the operations that passes insert. */
#include "arch/x86_64/x86_64.h"

static enum reg cursor(struct emitter *e)
{
    if (e->state.cursor == CURSOR_IN_SLOT)
        x64_hold_cursor(e, (enum reg)e->layout.cursor);
    return (enum reg)e->state.cursor;
}

static void append_step(struct emitter *e)
{
    enum reg reg = cursor(e);
    x64_lea(e, reg, at(reg, 1));
    e->state.cursor_adjust = -1;
}

void x64_append_target(struct emitter *e, enum reg target)
{
    enum reg reg = cursor(e);
    x64_store_constant8(e, at(reg, 0), STEP_TARGET);
    x64_store(e, at(reg, 1), target);
    x64_lea(e, reg, at(reg, STEP_WIDE_SIZE));
    e->state.cursor_adjust = -STEP_WIDE_SIZE;
}

static void check_ring_with_flags(struct emitter *e)
{
    enum reg reg = cursor(e);
    x64_test16(e, reg);
    e->state.flags |= POINT_FLAGS_DEAD;
    x64_branch(e, IF_SIGN, aim_at(x64_exit_aside(e, EXIT_RING_FULL)));
}

void x64_check_ring(struct emitter *e, enum exit_reason reason)
{
    enum reg reg = cursor(e);
    x64_borrow(e, RCX);
    addr_t full = x64_exit_aside(e, reason);
    x64_sign_extend16(e, RCX, reg);
    x64_not(e, RCX);
    x64_swap_bytes32(e, RCX);
    x64_zero_extend8(e, RCX, RCX);
    x64_jump_if_rcx_zero(e, full);
}

void x64_count_down(struct emitter *e, enum exit_reason reason)
{
    bool is_held = e->version == VERSION_CHECKING;
    enum reg count = is_held ? cursor(e) : RCX;
    x64_borrow_rcx(e);
    addr_t counted = x64_exit_aside(e, reason);
    if (!is_held)
        x64_load(e, RCX, SLOT(countdown));
    x64_lea(e, RCX, at(count, -1));
    if (is_held)
        x64_move(e, count, RCX);
    else
        x64_store(e, SLOT(countdown), RCX);
    x64_jump_if_rcx_zero(e, counted);
}

/* It stands in front of the last instruction before the branch, which kills the flags. The runtime
 * is to be entered at the branch, so the way there has a copy of that instruction. */
static void count_down_with_flags(struct emitter *e, const struct insn *last)
{
    if (e->version == VERSION_CHECKING)
        x64_decrement_register(e, cursor(e));
    else
        x64_decrement(e, SLOT(countdown));
    e->state.flags |= POINT_FLAGS_DEAD;
    struct emitter aside = emit_aside(e);
    addr_t counted = emit_address(&aside);
    x64_copy(&aside, last);
    x64_exit(&aside, EXIT_COUNTED_AT_BRANCH);
    x64_branch(e, IF_ZERO, aim_at(counted));
}

static void increment_through(struct emitter *e, enum reg reg, struct mem counter)
{
    x64_load(e, reg, counter);
    x64_lea(e, reg, at(reg, 1));
    x64_store(e, counter, reg);
}

static void count(struct emitter *e, const struct ir_op *op)
{
    struct mem counter = in_slot(SLOT_COUNTERS + op->number * sizeof(uint64_t));
    if (op->flags_dead) {
        x64_increment(e, counter);
        e->state.flags |= POINT_FLAGS_DEAD;
        return;
    }
    regset_t idle = e->layout.parked & ~e->present;
    enum reg reg = (enum reg)__builtin_ctz(idle ? idle : e->layout.parked);
    x64_borrow(e, reg);
    increment_through(e, reg, counter);
}

/* Has the runtime find the pair a counter, and comes back to `probe`. */
static addr_t emit_new_pair(struct emitter *e, const struct ir_op *op, addr_t probe)
{
    struct emitter aside = emit_aside(e);
    emit_assume(&aside, e->standard, op->pc);
    addr_t retry = emit_address(&aside);
    x64_load(&aside, SCRATCH, SLOT(target));
    x64_jump(&aside, probe);

    aside = emit_aside(e);
    addr_t start = emit_address(&aside);
    x64_store(&aside, SLOT(target), SCRATCH);
    x64_store_constant32(&aside, SLOT(site), op->number);
    x64_constant(&aside, SCRATCH, retry);
    x64_store(&aside, SLOT(retry), SCRATCH);
    x64_exit(&aside, EXIT_NEW_PAIR);
    return start;
}

/* The spare register has the pair's distance from the start of the row, in words. */
static void count_in_row(struct emitter *e, uint32_t row, addr_t if_absent)
{
    size_t pair = SLOT_PAIRS + row * sizeof(struct pair);
    x64_load(e, RCX, in_slot_at_times_8(SPARE, pair + offsetof(struct pair, tag)));
    x64_jump_unless_zero(e, at_sum(RCX, SCRATCH, -UNCOUNTED_TARGET), if_absent);
    increment_through(e, RCX, in_slot_at_times_8(SPARE, pair + offsetof(struct pair, count)));
    e->state.flags |= POINT_COUNTED_AHEAD;
}

static void count_pair(struct emitter *e, const struct ir_op *op)
{
    x64_settle(e, e->standard);
    addr_t probe = emit_address(e);
    x64_borrow(e, RCX);
    x64_lea(e, SPARE, at_sum(SCRATCH, SCRATCH, 0));
    x64_zero_extend16(e, SPARE, SPARE);
    addr_t new_pair = emit_new_pair(e, op, probe);

    struct emitter aside = emit_aside(e);
    count_in_row(e, pair_row(op->number, 0), emit_address(&aside));
    count_in_row(&aside, pair_row(op->number, 1), new_pair);
    x64_jump(&aside, emit_address(e));
}

static void pay_not_taken(struct emitter *e)
{
    e->state.flags &= (uint8_t)~POINT_OWES_NOT_TAKEN;
    e->state.since_branch = 0;
}

void x64_emit_inserted(struct emitter *e, const struct ir_op *op)
{
    switch (op->kind) {
    case IR_STEP:
        append_step(e);
        break;
    case IR_NOT_TAKEN:
        x64_store_constant8(e, at(cursor(e), -1), STEP_NOT_TAKEN);
        pay_not_taken(e);
        break;
    case IR_STEP_TARGET:
        x64_append_target(e, SCRATCH);
        break;
    case IR_CHECK_RING:
        if (op->flags_dead)
            check_ring_with_flags(e);
        else
            x64_check_ring(e, EXIT_RING_FULL);
        break;
    case IR_COUNT_DOWN:
        if (op->flags_dead)
            count_down_with_flags(e, op->insn);
        else
            x64_count_down(e, op->insn ? EXIT_COUNTED_AT_BRANCH : EXIT_COUNTED_AT_ENTRY);
        break;
    case IR_COUNT:
        count(e, op);
        e->state.flags |= POINT_COUNTED_AHEAD;
        break;
    case IR_COUNT_NOT_TAKEN:
        count(e, op);
        pay_not_taken(e);
        break;
    case IR_COUNT_PAIR:
        count_pair(e, op);
        break;
    default:
        abort();
    }
}
