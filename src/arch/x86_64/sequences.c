/* The code for the program's own operations.
 *
 * A call is a real call, so that the return predictor works. The caller passes the native return
 * address along, and the callee's entry swaps it for the pushed one and keeps both in the mirror.
 * Nothing here writes below the word that the native call or return touches. */
#include "arch/x86_64/x86_64.h"

/* The branch is made: what was recorded of it stands, and the thread is at the address. */
static void arrive(struct emitter *e, addr_t pc)
{
    e->state.cursor_adjust = 0;
    e->state.flags = 0;
    e->state.since_branch = 0;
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
    x64_settle(e, e->standard);
    load_pc_into_scratch(e);
    x64_jump(e, e->routines->exit[e->version][reason]);
}

/* Emits an exit out of line, and returns its address. Code that is itself out of line jumps over
 * it instead. */
addr_t x64_exit_aside(struct emitter *e, enum exit_reason reason)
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
    enum reg index = emit_has_cursor(e) ? RCX : SPARE;
    x64_borrow(e, index);
    x64_zero_extend16(e, index, RSP);
    x64_pop_to(e, in_slot_at(index, mirror + SLOT_MIRROR_CACHE));
    e->state.sp_adjust = -8;
    x64_push(e, return_address);
    e->state.sp_adjust = 0;
    e->state.return_place = PLACE_NONE;
    x64_store(e, in_slot_at(index, mirror + SLOT_MIRROR_NATIVE), return_address);
}

/* Where a call returns to, with the native return address in the scratch register. */
static void emit_return_landing(struct emitter *e, addr_t pc)
{
    emit_assume(e, e->standard, pc);
    e->state.return_place = PLACE_SCRATCH;
    e->state.flags = POINT_RETURNED;
    x64_store(e, at(RSP, -8), SCRATCH);
    emit_assume(e, e->standard, pc);
}

static addr_t emit_call(struct emitter *e, const struct ir_op *op, struct aim aim)
{
    x64_settle(e, e->standard);
    x64_constant(e, SCRATCH, insn_end(op->insn));
    addr_t site = x64_branch(e, CALL, aim);
    emit_return_landing(e, insn_end(op->insn));
    return site;
}

/* The entry for the address in the scratch register. An aligned table's address, divided by 8,
 * has 16 low zero bits to take the index. */
struct mem x64_table_entry(struct emitter *e, enum arrival arrival)
{
    x64_settle(e, x64_lookup_layout(e));
    x64_constant(e, RCX, e->environment->tables[e->version][arrival] / 8);
    x64_move16(e, RCX, SCRATCH);
    return at_times_8(RCX);
}

static void emit_indirect_call(struct emitter *e, const struct insn *insn)
{
    x64_settle(e, x64_lookup_layout(e));
    x64_constant(e, RCX, insn_end(insn));
    x64_store(e, SLOT(return_address), RCX);
    x64_call_through(e, x64_table_entry(e, ARRIVAL_CALL));
    emit_return_landing(e, insn_end(insn));
}

/* The return address has been popped, and a cache address is in its place. */
void x64_assume_returning(struct emitter *e)
{
    e->state.sp_adjust = 8;
    e->state.return_place = PLACE_SCRATCH;
    e->state.flags = POINT_RETURNED;
}

static void pop_target(struct emitter *e)
{
    x64_borrow(e, SCRATCH);
    x64_pop(e, SCRATCH);
    arrive(e, 0);
    emit_at_place(e, PLACE_SCRATCH);
}

static void pay_target(struct emitter *e)
{
    e->state.flags = POINT_OWES_TARGET;
    x64_append_target(e, SCRATCH);
    e->state.flags = 0;
    e->state.cursor_adjust = 0;
}

/* Goes to `wrong` unless the scratch register has the address. rcx must be borrowed. */
static void check_target(struct emitter *e, addr_t pc, addr_t wrong)
{
    if (pc <= INT32_MAX) {
        x64_jump_unless_zero(e, at(SCRATCH, -(int32_t)pc), wrong);
    } else {
        x64_constant(e, RCX, -pc);
        x64_jump_unless_zero(e, at_sum(RCX, SCRATCH, 0), wrong);
    }
    emit_at_pc(e, pc);
}

static void emit_inline_call(struct emitter *e, const struct ir_op *op)
{
    x64_borrow(e, SCRATCH);
    x64_constant(e, SCRATCH, insn_end(op->insn));
    x64_push(e, SCRATCH);
    arrive(e, op->target);
}

static void emit_inline_return(struct emitter *e, const struct ir_op *op)
{
    pop_target(e);
    if (emit_writes_steps(e))
        pay_target(e);
    x64_borrow_rcx(e);
    check_target(e, op->target, x64_exit_aside(e, EXIT_UNFORESEEN_RETURN));
}

/* The rest of a return, whose target has been popped. A full chunk moves the index down into the
 * mirror's zeros, so a return checks the ring too. */
void x64_return_through_mirror(struct emitter *e)
{
    size_t mirror = (size_t)e->version * MIRROR_STRIDE - sizeof(addr_t);
    if (emit_writes_steps(e)) {
        pay_target(e);
        x64_borrow(e, RCX);
        x64_sign_extend16(e, RCX, CURSOR);
        x64_move16(e, RCX, RSP);
    } else {
        x64_borrow_rcx(e);
        x64_zero_extend16(e, RCX, RSP);
    }
    x64_push_from(e, in_slot_at(RCX, mirror + SLOT_MIRROR_CACHE));
    x64_assume_returning(e);
    x64_load(e, RCX, in_slot_at(RCX, mirror + SLOT_MIRROR_NATIVE));
    x64_not(e, RCX);
    addr_t differs = x64_skip_unless_zero(e, at_sum(RCX, SCRATCH, 1));
    struct emitter mismatch = *e;
    x64_settle(e, e->standard);
    x64_ret(e);

    x64_land(e, differs);
    x64_settle(&mismatch, x64_lookup_layout(e));
    x64_jump(&mismatch, e->routines->mismatch[e->version]);
}

static void emit_return(struct emitter *e, const struct insn *insn)
{
    /* A jump to a shared copy costs more than the room, unless the copy is long. */
    if (!insn->pops_more && !emit_writes_steps(e)) {
        struct layout layout = e->standard;
        layout.parked |= e->state.parked & ~e->present & reg_bit(RCX);
        x64_settle(e, layout);
        pop_target(e);
        x64_return_through_mirror(e);
        return;
    }

    x64_settle(e, e->standard);
    if (!insn->pops_more) {
        pop_target(e);
        e->state.flags = POINT_OWES_TARGET;
        x64_jump(e, e->routines->returning);
        return;
    }

    uint16_t popped;
    memcpy(&popped, insn->bytes + insn->size - 2, sizeof popped);
    x64_load(e, SCRATCH, at(RSP, 0));
    if (emit_writes_steps(e))
        x64_append_target(e, SCRATCH);
    x64_lea(e, RSP, at(RSP, 8 + popped));
    arrive(e, 0);
    emit_at_place(e, PLACE_SCRATCH);
    x64_exit(e, EXIT_UNFORESEEN_RETURN);
}

static void fall_through(struct emitter *e, const struct insn *branch)
{
    arrive(e, insn_end(branch));
    if (e->version == VERSION_RECORDING && e->environment->tool != TOOL_NONE) {
        e->state.flags = POINT_OWES_NOT_TAKEN;
        e->state.since_branch = branch->size;
    }
}

static addr_t emit_branch(struct emitter *e, const struct ir_op *op, struct aim aim)
{
    const struct insn *insn = op->insn;
    x64_settle(e, e->layout);

    addr_t site;
    if (insn->detail[DETAIL_CONDITION] != CONDITION_ON_RCX) {
        site = x64_branch(e, insn->detail[DETAIL_CONDITION], aim);
    } else {
        emit_instruction(e, insn->bytes, insn->size);
        addr_t taken = emit_address(e);
        fall_through(e, insn);
        addr_t over = x64_skip(e);

        x64_land(e, taken);
        arrive(e, op->target);
        site = x64_branch(e, ALWAYS, aim);
        x64_land(e, over);
    }
    fall_through(e, insn);
    return site;
}

addr_t x64_emit_op(struct emitter *e, const struct ir_op *op, struct aim aim)
{
    switch (op->kind) {
    case IR_ENTER:
        x64_fill_mirror(e, SCRATCH);
        break;
    case IR_BLOCK:
        break;
    case IR_COPY:
        x64_copy(e, op->insn);
        break;
    case IR_BRANCH:
        return emit_branch(e, op, aim);
    case IR_JUMP:
        x64_settle(e, e->layout);
        return x64_branch(e, ALWAYS, aim);
    case IR_CALL:
        return emit_call(e, op, aim);
    case IR_TARGET:
        x64_load_target(e, SCRATCH, op->insn);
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
    case IR_CALL_INLINE:
        emit_inline_call(e, op);
        break;
    case IR_RETURN_INLINE:
        emit_inline_return(e, op);
        break;
    case IR_SYSCALL:
        x64_exit(e, EXIT_SYSCALL);
        break;
    case IR_NATIVE:
        x64_exit(e, EXIT_INSTRUCTION);
        break;
    default:
        x64_emit_inserted(e, op);
    }
    return 0;
}

uint32_t x64_usual_size(const struct emitter *e, const struct ir_op *op)
{
    enum {
        MOVE = 9 /* between a register and the slot */
    };
    static const uint8_t sizes[] = {
        [IR_ENTER] = 40,
        [IR_BRANCH] = 5,
        [IR_JUMP] = 4,
        [IR_CALL] = 19,
        [IR_TARGET] = 7,
        [IR_JUMP_TO] = 30,
        [IR_CALL_TO] = 52,
        [IR_RETURN] = 44,
        [IR_CALL_INLINE] = 12,
        [IR_RETURN_INLINE] = 40,
        [IR_SYSCALL] = 12,
        [IR_NATIVE] = 12,
        [IR_STEP] = 4,
        [IR_NOT_TAKEN] = 5,
        [IR_STEP_TARGET] = 12,
        [IR_CHECK_RING] = 40,
        [IR_COUNT_DOWN] = 38,
        [IR_COUNT] = 22,
        [IR_COUNT_NOT_TAKEN] = 22,
        [IR_COUNT_PAIR] = 69,
    };
    if (op->kind == IR_COPY)
        return op->insn->size + (op->insn->uses & e->layout.parked ? 2U * MOVE : 0);
    if (op->kind == IR_RETURN && emit_writes_steps(e))
        return sizes[IR_TARGET] + (layout_equal(e->layout, e->standard) ? 0 : 4U * MOVE);
    bool crosses = op->kind == IR_CALL || op->kind == IR_CALL_TO || op->kind == IR_RETURN;
    if (crosses && !layout_equal(e->layout, e->standard))
        return sizes[op->kind] + 4 * MOVE;
    return op->flags_dead ? MIN(sizes[op->kind], 15U) : sizes[op->kind];
}

void x64_emit_stub(struct emitter *e, enum arrival arrival, addr_t pc)
{
    if (arrival == ARRIVAL_CALL) {
        x64_store(e, SLOT(return_address), SCRATCH);
        e->state.return_place = PLACE_SLOT;
    }
    x64_settle(e, e->standard);
    x64_constant(e, SCRATCH, pc);
    emit_at_place(e, PLACE_SCRATCH);
    x64_jump(e, e->routines->lookup[e->version][arrival]);
}

addr_t x64_emit_landing(struct emitter *e, enum arrival arrival, addr_t pc, addr_t next)
{
    emit_assume(e, x64_lookup_layout(e), 0);
    emit_at_place(e, PLACE_SCRATCH);
    if (arrival == ARRIVAL_CALL)
        e->state.return_place = PLACE_SLOT;
    addr_t wrong = emit_address(e);
    x64_jump(e, next);
    x64_emit_alignment(e);

    addr_t start = emit_address(e);
    check_target(e, pc, wrong);
    if (arrival == ARRIVAL_CALL) {
        x64_load(e, SCRATCH, SLOT(return_address));
        e->state.return_place = PLACE_SCRATCH;
    }
    return start;
}

void x64_emit_alignment(struct emitter *e)
{
    x64_nops(e, -emit_address(e) % 16);
}
