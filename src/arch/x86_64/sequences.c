/* The code for each operation of the intermediate form.
 *
 * A call is a real call, so that the return predictor works. The caller passes the native return
 * address along, and the callee's entry swaps it for the pushed one and keeps both in the mirror.
 * Nothing here writes below the word that the native call or return touches. */
#include "arch/x86_64/x86_64.h"

/* The registers behind the virtual ones. */
static const enum reg value_registers[] = {SCRATCH};

static enum reg cursor(struct emitter *e)
{
    if (e->state.cursor == CURSOR_IN_SLOT)
        x64_hold_cursor(e, (enum reg)e->layout.cursor);
    return (enum reg)e->state.cursor;
}

/* The branch is made: its step stands, and the thread is at the address. */
static void arrive(struct emitter *e, addr_t pc)
{
    e->state.cursor_adjust = 0;
    emit_at_pc(e, pc);
}

static void load_pc_into_scratch(struct emitter *e)
{
    if (e->state.pc_place == PLACE_SCRATCH)
        return;
    x64_constant(e, SCRATCH, e->state.pc);
    emit_at_place(e, PLACE_SCRATCH);
}

void x64_exit(struct emitter *e, enum exit_reason reason)
{
    x64_settle(e, standard_layout);
    load_pc_into_scratch(e);
    x64_jump(e, e->routines->exit[reason]);
}

/* Emits an exit out of line, and returns its address. Code that is itself out of line jumps over
 * it instead. */
static addr_t exit_aside(struct emitter *e, enum exit_reason reason)
{
    addr_t over = e->section == e->cold ? x64_skip(e) : 0;
    struct emitter aside = emit_aside(e);
    addr_t address = emit_address(&aside);
    x64_exit(&aside, reason);
    if (over)
        x64_land(e, over);
    return address;
}

void x64_assume_arrival(struct emitter *e, enum arrival arrival, struct layout layout, addr_t pc)
{
    emit_assume(e, layout, pc);
    if (arrival == ARRIVAL_CALL)
        e->state.return_place = PLACE_SCRATCH;
}

/* Completes a call, whose native return address is in the register. */
void x64_fill_mirror(struct emitter *e, enum reg return_address)
{
    size_t mirror = (size_t)e->version * MIRROR_STRIDE;
    x64_borrow(e, RCX);
    x64_zero_extend16(e, RCX, RSP);
    x64_pop_to(e, in_slot_at(RCX, mirror + SLOT_MIRROR_CACHE));
    e->state.sp_adjust = -8;
    x64_push(e, return_address);
    e->state.sp_adjust = 0;
    e->state.return_place = PLACE_NONE;
    x64_store(e, in_slot_at(RCX, mirror + SLOT_MIRROR_NATIVE), return_address);
}

/* Where a call returns to, with the native return address in the scratch register. */
static void emit_return_landing(struct emitter *e, addr_t pc)
{
    emit_assume(e, standard_layout, pc);
    e->state.return_place = PLACE_SCRATCH;
    e->state.flags = POINT_RETURNED;
    x64_store(e, at(RSP, -8), SCRATCH);
    emit_assume(e, standard_layout, pc);
}

static addr_t emit_call(struct emitter *e, const struct ir_op *op, addr_t destination)
{
    x64_settle(e, standard_layout);
    x64_constant(e, SCRATCH, insn_end(op->insn));
    addr_t site = x64_branch(e, CALL, destination);
    emit_return_landing(e, insn_end(op->insn));
    return site;
}

/* The entry for the address in the scratch register. An aligned table's address, divided by 8,
 * has 16 low zero bits to take the index. */
struct mem x64_table_entry(struct emitter *e, enum arrival arrival)
{
    x64_settle(e, lookup_layout);
    x64_constant(e, RCX, e->environment->tables[e->version][arrival] / 8);
    x64_move16(e, RCX, SCRATCH);
    return at_times_8(RCX);
}

static void emit_indirect_call(struct emitter *e, const struct insn *insn)
{
    x64_settle(e, lookup_layout);
    x64_constant(e, RCX, insn_end(insn));
    x64_store(e, SLOT(return_address), RCX);
    x64_call_through(e, x64_table_entry(e, ARRIVAL_CALL));
    emit_return_landing(e, insn_end(insn));
}

static void emit_return(struct emitter *e, const struct insn *insn)
{
    enum {
        RETURN_AND_POP = 0xc2
    };
    x64_settle(e, standard_layout);
    if (insn->size < 3 || insn->bytes[insn->size - 3] != RETURN_AND_POP) {
        x64_jump(e, e->routines->returning[e->version]);
        return;
    }

    uint16_t popped;
    memcpy(&popped, insn->bytes + insn->size - 2, sizeof popped);
    if (e->version == VERSION_RECORDING)
        x64_append_target(e, SCRATCH);
    x64_lea(e, RSP, at(RSP, 8 + popped));
    e->state.cursor_adjust = 0;
    emit_at_place(e, PLACE_SCRATCH);
    x64_exit(e, EXIT_RING_FULL);
}

static addr_t emit_branch(struct emitter *e, const struct ir_op *op, addr_t destination)
{
    const struct insn *insn = op->insn;
    uint8_t not_taken = e->state.cursor_adjust ? POINT_OWES_NOT_TAKEN : 0;
    x64_settle(e, e->layout);

    addr_t site;
    if (insn->detail[DETAIL_CONDITION] != CONDITION_ON_RCX) {
        site = x64_branch(e, insn->detail[DETAIL_CONDITION], destination);
    } else {
        emit_instruction(e, insn->bytes, insn->size);
        addr_t taken = emit_address(e);
        arrive(e, insn_end(insn));
        e->state.flags = not_taken;
        addr_t over = x64_skip(e);

        x64_land(e, taken);
        arrive(e, op->target);
        e->state.flags = 0;
        site = x64_branch(e, ALWAYS, destination);
        x64_land(e, over);
    }
    arrive(e, insn_end(insn));
    e->state.flags = not_taken;
    return site;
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
    x64_branch(e, IF_SIGN, exit_aside(e, EXIT_RING_FULL));
}

void x64_check_ring(struct emitter *e)
{
    enum reg reg = cursor(e);
    x64_borrow(e, RCX);
    addr_t full = exit_aside(e, EXIT_RING_FULL);
    x64_sign_extend16(e, RCX, reg);
    x64_not(e, RCX);
    x64_swap_bytes32(e, RCX);
    x64_zero_extend8(e, RCX, RCX);
    x64_jump_if_rcx_zero(e, full);
}

void x64_count_down(struct emitter *e, enum exit_reason reason)
{
    x64_borrow(e, RCX);
    addr_t counted = exit_aside(e, reason);
    x64_load(e, RCX, SLOT(countdown));
    x64_lea(e, RCX, at(RCX, -1));
    x64_store(e, SLOT(countdown), RCX);
    x64_jump_if_rcx_zero(e, counted);
}

addr_t x64_emit_op(struct emitter *e, const struct ir_op *op, addr_t destination)
{
    enum reg value = value_registers[op->value];
    switch (op->kind) {
    case IR_ENTER:
        x64_fill_mirror(e, SCRATCH);
        break;
    case IR_BLOCK:
        break;
    case IR_COPY:
        x64_copy(e, op->insn);
        e->state.flags = 0;
        break;
    case IR_BRANCH:
        return emit_branch(e, op, destination);
    case IR_JUMP:
        x64_settle(e, e->layout);
        return x64_branch(e, ALWAYS, destination);
    case IR_CALL:
        return emit_call(e, op, destination);
    case IR_TARGET:
        x64_load_target(e, value, op->insn);
        break;
    case IR_JUMP_TO:
        x64_jump_through(e, x64_table_entry(e, ARRIVAL_JUMP));
        break;
    case IR_CALL_TO:
        emit_indirect_call(e, op->insn);
        break;
    case IR_RETURN:
        emit_return(e, op->insn);
        break;
    case IR_SYSCALL:
        x64_exit(e, EXIT_SYSCALL);
        break;
    case IR_NATIVE:
        x64_exit(e, EXIT_INSTRUCTION);
        break;
    case IR_STEP:
        append_step(e);
        break;
    case IR_NOT_TAKEN:
        x64_store_constant8(e, at(cursor(e), -1), STEP_NOT_TAKEN);
        e->state.flags = 0;
        break;
    case IR_STEP_TARGET:
        x64_append_target(e, value);
        break;
    case IR_CHECK_RING:
        if (op->flags_dead)
            check_ring_with_flags(e);
        else
            x64_check_ring(e);
        break;
    case IR_COUNT_DOWN:
        x64_count_down(e, op->insn ? EXIT_COUNTED_AT_BRANCH : EXIT_COUNTED_AT_ENTRY);
        break;
    }
    return 0;
}

void x64_emit_stub(struct emitter *e, enum arrival arrival, addr_t pc)
{
    if (arrival == ARRIVAL_CALL) {
        x64_store(e, SLOT(return_address), SCRATCH);
        e->state.return_place = PLACE_SLOT;
    }
    x64_settle(e, standard_layout);
    x64_constant(e, SCRATCH, pc);
    emit_at_place(e, PLACE_SCRATCH);
    x64_jump(e, e->routines->lookup[e->version][arrival]);
}

void x64_emit_landing(struct emitter *e, enum arrival arrival, addr_t pc, addr_t next)
{
    emit_assume(e, lookup_layout, 0);
    emit_at_place(e, PLACE_SCRATCH);
    if (arrival == ARRIVAL_CALL)
        e->state.return_place = PLACE_SLOT;

    if (pc <= INT32_MAX) {
        x64_jump_unless_zero(e, at(SCRATCH, -(int32_t)pc), next);
    } else {
        x64_constant(e, RCX, -pc);
        x64_jump_unless_zero(e, at_sum(RCX, SCRATCH, 0), next);
    }

    emit_at_pc(e, pc);
    if (arrival == ARRIVAL_CALL) {
        x64_load(e, SCRATCH, SLOT(return_address));
        e->state.return_place = PLACE_SCRATCH;
    }
}

void x64_emit_alignment(struct emitter *e)
{
    x64_nops(e, -emit_address(e) % 16);
}
