/* A call is a real call, so that the return predictor works. The caller passes the native return
 * address along, and the callee's entry swaps it for the one that the call has left, and keeps both
 * in the mirror. */
#include "arch/backend.h"

void emit_arrive(struct emitter *e, addr_t pc)
{
    e->state.cursor_adjust = 0;
    e->state.flags = 0;
    e->state.since_branch = 0;
    emit_at_pc(e, pc);
}

void emit_fall_through(struct emitter *e, const struct insn *branch)
{
    emit_arrive(e, insn_end(branch));
    if (e->version == VERSION_RECORDING && e->environment->tool != TOOL_NONE) {
        e->state.flags = POINT_OWES_NOT_TAKEN;
        e->state.since_branch = branch->size;
    }
}

void emit_pass(struct emitter *e, const struct insn *insn)
{
    emit_at_pc(e, insn_end(insn));
    e->state.flags &= POINT_COUNTED_AHEAD | POINT_OWES_NOT_TAKEN;
    if (e->state.flags & POINT_OWES_NOT_TAKEN)
        e->state.since_branch += insn->size;
}

static void pay_not_taken(struct emitter *e)
{
    e->state.flags &= (uint8_t)~POINT_OWES_NOT_TAKEN;
    e->state.since_branch = 0;
}

static void load_pc_into_scratch(struct emitter *e)
{
    if (e->state.pc_place == PLACE_LINK)
        cpu_move(e, arch->scratch, arch->link);
    else if (e->state.pc_place != PLACE_SCRATCH)
        cpu_constant(e, arch->scratch, e->state.pc);
    emit_at_place(e, PLACE_SCRATCH);
}

void emit_exit(struct emitter *e, enum exit_reason reason)
{
    emit_settle(e, e->standard);
    load_pc_into_scratch(e);
    cpu_goto(e, e->is_gate ? e->routines->handler_in_gate : e->routines->exit[e->version][reason]);
}

/* Code that is itself out of line jumps over it instead. */
addr_t emit_exit_aside(struct emitter *e, enum exit_reason reason)
{
    addr_t over = e->section == e->cold ? cpu_skip(e) : 0;
    struct emitter aside = emit_aside(e);
    addr_t address = emit_address(&aside);
    emit_exit(&aside, reason);
    if (over)
        cpu_land(e, over);
    return address;
}

void emit_assume_arrival(struct emitter *e, enum arrival arrival, struct layout layout, addr_t pc)
{
    emit_assume(e, layout, pc);
    if (arrival == ARRIVAL_CALL)
        e->state.return_place = PLACE_SCRATCH;
}

static addr_t emit_call(struct emitter *e, const struct insn *insn, struct aim aim)
{
    emit_settle(e, e->standard);
    cpu_constant(e, arch->scratch, insn_end(insn));
    addr_t site = cpu_call(e, aim);
    cpu_return_landing(e, insn_end(insn));
    return site;
}

static void emit_indirect_call(struct emitter *e, const struct insn *insn)
{
    emit_settle(e, cpu_lookup_layout(e));
    cpu_constant(e, arch->helper, insn_end(insn));
    cpu_store(e, IN_SLOT(return_address), arch->helper);
    cpu_call_through_table(e);
    cpu_return_landing(e, insn_end(insn));
}

/* Whether nothing stands between finding a jump's target and checking it. */
static bool is_only_checked(const struct ir_op *target)
{
    return target->kind == IR_TARGET && target[1].kind == IR_JUMP_TO && target[1].is_expected;
}

static void emit_expectation(struct emitter *e, const struct ir_op *op)
{
    unsigned reg = arch->scratch;
    if (is_only_checked(op - 1))
        reg = cpu_take_target(e, op->insn);
    else
        cpu_borrow_helper(e);
    struct emitter aside = emit_aside(e);
    addr_t elsewhere = emit_address(&aside);
    if (reg != arch->scratch)
        cpu_move(&aside, arch->scratch, reg);
    cpu_jump_through_table(&aside, ARRIVAL_JUMP);
    cpu_check_target(e, reg, op->target, elsewhere);
    emit_arrive(e, op->target);
}

static addr_t emit_guard(struct emitter *e, const struct ir_op *op, struct aim aim)
{
    unsigned reg = cpu_take_target(e, op->insn);
    struct emitter aside = emit_aside(e);
    addr_t elsewhere = emit_address(&aside);
    emit_settle(&aside, e->layout);
    addr_t site = cpu_jump(&aside, aim);
    cpu_check_target(e, reg, op->foreseen, elsewhere);
    return site;
}

/* Has the runtime find the pair a counter, and comes back to `probe`. */
static addr_t emit_new_pair(struct emitter *e, const struct ir_op *op, addr_t probe)
{
    struct emitter aside = emit_aside(e);
    emit_assume(&aside, e->standard, op->pc);
    addr_t retry = emit_address(&aside);
    cpu_load(&aside, arch->scratch, IN_SLOT(target));
    cpu_goto(&aside, probe);

    aside = emit_aside(e);
    addr_t start = emit_address(&aside);
    cpu_store(&aside, IN_SLOT(target), arch->scratch);
    cpu_store_constant32(&aside, IN_SLOT(site), op->number);
    cpu_constant(&aside, arch->scratch, retry);
    cpu_store(&aside, IN_SLOT(retry), arch->scratch);
    emit_exit(&aside, EXIT_NEW_PAIR);
    return start;
}

static void count_in_way(struct emitter *e, const struct ir_op *op, unsigned way, addr_t if_absent)
{
    cpu_count_in_row(e, SLOT_PAIRS + pair_row(op->number, way) * sizeof(struct pair), if_absent);
    e->state.flags |= POINT_COUNTED_AHEAD;
}

static void count_pair(struct emitter *e, const struct ir_op *op)
{
    emit_settle(e, e->standard);
    addr_t probe = emit_address(e);
    cpu_find_column(e);
    addr_t new_pair = emit_new_pair(e, op, probe);

    struct emitter aside = emit_aside(e);
    count_in_way(e, op, 0, emit_address(&aside));
    count_in_way(&aside, op, 1, new_pair);
    cpu_goto(&aside, emit_address(e));
}

/* A program can have reading the counter fault. With the PC in the scratch register, such a fault
 * is seen to be perch's own, and the program is not told of it. */
static void emit_stamp(struct emitter *e, const struct ir_op *op)
{
    emit_borrow(e, arch->scratch);
    load_pc_into_scratch(e);
    cpu_append_stamp(e);
    emit_at_pc(e, op->pc);
}

/* It reads no byte but the instructions' own, so the last word may overlap the one before. */
static void check_code(struct emitter *e, const struct ir_op *op)
{
    size_t size = MIN(sizeof(uint64_t), (size_t)1 << (31 - __builtin_clz(op->number)));
    emit_borrow(e, arch->scratch);
    cpu_borrow_helper(e);
    addr_t stale = emit_exit_aside(e, EXIT_STALE);
    e->state.is_reading_code = true;
    for (size_t done = 0; done < op->number; done += size) {
        size_t offset = MIN(done, op->number - size);
        uint64_t word = 0;
        memcpy(&word, op->expected + offset, size);
        cpu_read_at(e, arch->scratch, op->target + offset, size);
        cpu_check_target(e, arch->scratch, word, stale);
    }
    e->state.is_reading_code = false;
}

static void emit_inserted(struct emitter *e, const struct ir_op *op)
{
    size_t counter = SLOT_COUNTERS + op->number * sizeof(uint64_t);
    switch (op->kind) {
    case IR_STEP:
        cpu_append_step(e);
        e->state.cursor_adjust--;
        break;
    case IR_NOT_TAKEN:
        cpu_mark_not_taken(e);
        pay_not_taken(e);
        break;
    case IR_STEP_TARGET:
        cpu_append_target(e, arch->scratch);
        break;
    case IR_STAMP:
        emit_stamp(e, op);
        break;
    case IR_CHECK_RING:
        cpu_check_ring(e, op->flags_dead, EXIT_RING_FULL);
        break;
    case IR_COUNT_DOWN:
        cpu_count_down(e, op->flags_dead ? op->insn : NULL,
                       op->insn ? EXIT_COUNTED_AT_BRANCH : EXIT_COUNTED_AT_ENTRY);
        break;
    case IR_COUNT:
        cpu_count(e, counter, op->flags_dead);
        e->state.flags |= POINT_COUNTED_AHEAD;
        break;
    case IR_COUNT_NOT_TAKEN:
        cpu_count(e, counter, op->flags_dead);
        pay_not_taken(e);
        break;
    case IR_COUNT_PAIR:
        count_pair(e, op);
        break;
    case IR_CHECK_CODE:
        check_code(e, op);
        break;
    case IR_SCREEN:
        emit_screen(e, op);
        break;
    default:
        abort();
    }
}

addr_t emit_operation(struct emitter *e, const struct ir_op *op, struct aim aim)
{
    addr_t site = 0;
    switch (op->kind) {
    case IR_ENTER:
        cpu_fill_mirror(e, arch->scratch);
        break;
    case IR_BLOCK:
        break;
    case IR_COPY:
        /* The layout leaves a sequence its registers, so nothing moves until it ends. */
        if (op->insn->sequence_rest)
            emit_settle(e, e->layout);
        cpu_copy(e, op->insn);
        emit_pass(e, op->insn);
        break;
    case IR_SUBSTITUTE:
        if (op->statement)
            cpu_copy(e, op->statement->insn);
        emit_pass(e, op->insn);
        break;
    case IR_BRANCH:
        site = cpu_branch(e, op, aim);
        if (op->is_inverted)
            emit_arrive(e, op->insn->target);
        else
            emit_fall_through(e, op->insn);
        break;
    case IR_GUARD:
        return emit_guard(e, op, aim);
    case IR_JUMP:
        emit_settle(e, e->layout);
        return cpu_jump(e, aim);
    case IR_CALL:
        return emit_call(e, op->insn, aim);
    case IR_TARGET:
        if (!is_only_checked(op))
            cpu_load_target(e, op->insn);
        break;
    case IR_JUMP_TO:
        if (op->is_expected)
            emit_expectation(e, op);
        else
            cpu_jump_through_table(e, ARRIVAL_JUMP);
        break;
    case IR_CALL_TO:
        emit_indirect_call(e, op->insn);
        break;
    case IR_RETURN:
        cpu_return(e, op->insn);
        break;
    case IR_CALL_INLINE:
        cpu_inline_call(e, insn_end(op->insn));
        emit_arrive(e, op->target);
        break;
    case IR_RETURN_INLINE:
        cpu_inline_return(e, op);
        emit_at_pc(e, op->target);
        break;
    case IR_SYSCALL:
        emit_exit(e, EXIT_SYSCALL);
        break;
    case IR_NOTICE:
        emit_exit(e, EXIT_NOTICE);
        break;
    case IR_NATIVE:
        emit_exit(e, EXIT_INSTRUCTION);
        break;
    case IR_STATEMENT:
        return emit_statement(e, op);
    default:
        emit_inserted(e, op);
    }
    return site;
}

void emit_stub(struct emitter *e, enum arrival arrival, addr_t pc)
{
    if (arrival == ARRIVAL_CALL) {
        cpu_store(e, IN_SLOT(return_address), arch->scratch);
        e->state.return_place = PLACE_SLOT;
    }
    emit_settle(e, e->standard);
    cpu_constant(e, arch->scratch, pc);
    emit_at_place(e, PLACE_SCRATCH);
    cpu_goto(e, e->routines->lookup[e->version][arrival]);
}

addr_t emit_landing(struct emitter *e, enum arrival arrival, addr_t pc, addr_t next)
{
    emit_assume(e, cpu_lookup_layout(e), 0);
    emit_at_place(e, PLACE_SCRATCH);
    if (arrival == ARRIVAL_CALL)
        e->state.return_place = PLACE_SLOT;
    addr_t wrong = emit_address(e);
    cpu_goto(e, next);
    cpu_align(e);

    addr_t start = emit_address(e);
    cpu_check_target(e, arch->scratch, pc, wrong);
    emit_at_pc(e, pc);
    if (arrival == ARRIVAL_CALL) {
        cpu_load(e, arch->scratch, IN_SLOT(return_address));
        e->state.return_place = PLACE_SCRATCH;
    }
    return start;
}
