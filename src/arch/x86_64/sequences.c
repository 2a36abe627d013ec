/* The code for the program's own branches. Nothing here writes below the word that the native call
 * or return touches. */
#include "arch/x86_64/mirror.h"
#include "arch/x86_64/x86_64.h"

struct layout cpu_lookup_layout(const struct emitter *e)
{
    struct layout layout = e->standard;
    if (emit_has_cursor(e))
        layout.parked |= reg_bit(RCX);
    else
        layout.is_stashed = true;
    return layout;
}

void cpu_borrow_helper(struct emitter *e)
{
    bool has_spare = !emit_has_cursor(e) && e->state.parked & reg_bit(SPARE);
    if (has_spare && e->present & reg_bit(RCX))
        emit_stash(e);
    else
        emit_borrow(e, RCX);
}

void cpu_fill_mirror(struct emitter *e, unsigned return_address)
{
    ptrdiff_t mirror = (ptrdiff_t)e->version * MIRROR_STRIDE;
    enum reg index = emit_has_cursor(e) ? RCX : SPARE;
    emit_borrow(e, index);
    x64_zero_extend16(e, index, RSP);
    x64_pop_to(e, in_slot_at(index, mirror + SLOT_MIRROR_CACHE));
    e->state.sp_adjust = -8;
    x64_push(e, return_address);
    e->state.sp_adjust = 0;
    e->state.return_place = PLACE_NONE;
    x64_store(e, in_slot_at(index, mirror + SLOT_MIRROR_NATIVE), return_address);
}

/* The native return address is in the scratch register. */
void cpu_return_landing(struct emitter *e, addr_t pc)
{
    emit_assume(e, e->standard, pc);
    e->state.return_place = PLACE_SCRATCH;
    e->state.flags = POINT_RETURNED;
    x64_store(e, at(RSP, -8), SCRATCH);
    emit_assume(e, e->standard, pc);
}

/* The entry for the address in the scratch register. An aligned table's address, divided by 8,
 * has 16 low zero bits to take the index. */
static struct mem table_entry(struct emitter *e, enum arrival arrival)
{
    emit_settle(e, cpu_lookup_layout(e));
    cpu_constant(e, RCX, e->environment->tables[e->version][arrival] / 8);
    x64_move16(e, RCX, SCRATCH);
    return at_times_8(RCX);
}

void cpu_jump_through_table(struct emitter *e, enum arrival arrival)
{
    x64_jump_through(e, table_entry(e, arrival));
}

void cpu_call_through_table(struct emitter *e)
{
    x64_call_through(e, table_entry(e, ARRIVAL_CALL));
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
    emit_borrow(e, SCRATCH);
    x64_pop(e, SCRATCH);
    emit_arrive(e, 0);
    emit_at_place(e, PLACE_SCRATCH);
}

static void pay_target(struct emitter *e)
{
    e->state.flags = POINT_OWES_TARGET;
    cpu_append_target(e, SCRATCH);
    e->state.flags = 0;
    e->state.cursor_adjust = 0;
}

unsigned cpu_take_target(struct emitter *e, const struct insn *insn)
{
    cpu_load_target(e, insn);
    cpu_borrow_helper(e);
    return SCRATCH;
}

void cpu_check_target(struct emitter *e, unsigned reg, addr_t pc, addr_t wrong)
{
    if (pc <= INT32_MAX) {
        x64_jump_unless_zero(e, at(reg, -(int32_t)pc), wrong);
    } else {
        cpu_constant(e, RCX, -pc);
        x64_jump_unless_zero(e, at_sum(RCX, reg, 0), wrong);
    }
}

void cpu_inline_call(struct emitter *e, addr_t return_address)
{
    if (return_address <= INT32_MAX) {
        x64_push_constant(e, (int32_t)return_address);
        return;
    }
    emit_borrow(e, SCRATCH);
    cpu_constant(e, SCRATCH, return_address);
    x64_push(e, SCRATCH);
}

void cpu_inline_return(struct emitter *e, const struct ir_op *op)
{
    if (op->is_certain) {
        x64_lea(e, RSP, at(RSP, WORD));
        return;
    }
    pop_target(e);
    if (emit_writes_steps(e))
        pay_target(e);
    cpu_borrow_helper(e);
    cpu_check_target(e, SCRATCH, op->target, emit_exit_aside(e, EXIT_UNFORESEEN_RETURN));
}

/* The rest of a return, whose target has been popped. A full chunk moves the index down into the
 * mirror's zeros, so a return checks the ring too. */
void x64_return_through_mirror(struct emitter *e)
{
    ptrdiff_t mirror = (ptrdiff_t)e->version * MIRROR_STRIDE - WORD;
    if (emit_writes_steps(e)) {
        pay_target(e);
        emit_borrow(e, RCX);
        x64_sign_extend16(e, RCX, CURSOR);
        x64_move16(e, RCX, RSP);
    } else {
        cpu_borrow_helper(e);
        x64_zero_extend16(e, RCX, RSP);
    }
    x64_push_from(e, in_slot_at(RCX, mirror + SLOT_MIRROR_CACHE));
    x64_assume_returning(e);
    x64_load(e, RCX, in_slot_at(RCX, mirror + SLOT_MIRROR_NATIVE));
    x64_not(e, RCX);
    addr_t differs = x64_skip_unless_zero(e, at_sum(RCX, SCRATCH, 1));
    struct emitter mismatch = *e;
    emit_settle(e, e->standard);
    x64_ret(e);

    cpu_land(e, differs);
    emit_settle(&mismatch, cpu_lookup_layout(e));
    cpu_goto(&mismatch, e->routines->mismatch[e->version]);
}

void cpu_return(struct emitter *e, const struct insn *insn)
{
    /* A jump to a shared copy costs more than the room, unless the copy is long. */
    if (!insn->pops_more && !emit_writes_steps(e)) {
        struct layout layout = e->standard;
        layout.parked |= e->state.parked & ~e->present & reg_bit(RCX);
        emit_settle(e, layout);
        pop_target(e);
        x64_return_through_mirror(e);
        return;
    }

    emit_settle(e, e->standard);
    if (!insn->pops_more) {
        pop_target(e);
        e->state.flags = POINT_OWES_TARGET;
        cpu_goto(e, e->routines->returning);
        return;
    }

    uint16_t popped;
    memcpy(&popped, insn->bytes + insn->size - 2, sizeof popped);
    x64_load(e, SCRATCH, at(RSP, 0));
    if (emit_writes_steps(e))
        cpu_append_target(e, SCRATCH);
    x64_lea(e, RSP, at(RSP, 8 + popped));
    emit_arrive(e, 0);
    emit_at_place(e, PLACE_SCRATCH);
    emit_exit(e, EXIT_UNFORESEEN_RETURN);
}

/* A transaction cannot wait for the controller, and an abort would take back its steps. But any may
 * abort, so each does at once. A CPU that has none faults on the xbegin, as it would natively. */
static addr_t abort_transaction(struct emitter *e, const struct ir_op *op, struct aim aim)
{
    static const uint8_t xbegin_and_ud2[] = {0xc7, 0xf8, 2, 0, 0, 0, 0x0f, 0x0b};
    emit_instruction(e, xbegin_and_ud2, sizeof xbegin_and_ud2);
    emit_arrive(e, op->target);
    return x64_branch(e, ALWAYS, aim);
}

bool cpu_can_invert(const struct insn *branch)
{
    return !branch->begins_transaction && branch->detail[DETAIL_CONDITION] != CONDITION_ON_RCX;
}

addr_t cpu_branch(struct emitter *e, const struct ir_op *op, struct aim aim)
{
    const struct insn *insn = op->insn;
    emit_settle(e, e->layout);
    if (insn->begins_transaction)
        return abort_transaction(e, op, aim);
    if (insn->detail[DETAIL_CONDITION] != CONDITION_ON_RCX)
        return x64_branch(e, insn->detail[DETAIL_CONDITION] ^ op->is_inverted, aim);

    emit_instruction(e, insn->bytes, insn->size);
    addr_t taken = emit_address(e);
    emit_fall_through(e, insn);
    addr_t over = cpu_skip(e);

    cpu_land(e, taken);
    emit_arrive(e, op->target);
    addr_t site = x64_branch(e, ALWAYS, aim);
    cpu_land(e, over);
    return site;
}

uint32_t cpu_usual_size(const struct emitter *e, const struct ir_op *op)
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
        [IR_NOTICE] = 12,
        [IR_NATIVE] = 12,
        [IR_STEP] = 4,
        [IR_NOT_TAKEN] = 5,
        [IR_STEP_TARGET] = 12,
        [IR_STAMP] = 70,
        [IR_CHECK_RING] = 40,
        [IR_COUNT_DOWN] = 38,
        [IR_COUNT] = 22,
        [IR_COUNT_NOT_TAKEN] = 22,
        [IR_COUNT_PAIR] = 69,
        [IR_SCREEN] = 36,
        [IR_GUARD] = 35,
        [IR_SUBSTITUTE] = 8,
        [IR_STATEMENT] = UINT8_MAX,
    };
    if (op->kind == IR_STATEMENT)
        return sizes[op->kind];
    if (op->kind == IR_CHECK_CODE)
        return 2 * MOVE + 4 * (uint32_t)align_up(op->number, WORD);
    if (op->kind == IR_COPY)
        return op->insn->size + (op->insn->uses & e->layout.parked ? 2U * MOVE : 0);
    if (op->kind == IR_RETURN && emit_writes_steps(e))
        return sizes[IR_TARGET] + (layout_equal(e->layout, e->standard) ? 0 : 4U * MOVE);
    bool crosses = op->kind == IR_CALL || op->kind == IR_CALL_TO || op->kind == IR_RETURN;
    if (crosses && !layout_equal(e->layout, e->standard))
        return sizes[op->kind] + 4 * MOVE;
    return op->flags_dead ? MIN(sizes[op->kind], 15U) : sizes[op->kind];
}

void cpu_align(struct emitter *e)
{
    x64_nops(e, -emit_address(e) % 16);
}
