/* The code for the program's own branches. The link register holds a cache address only from a call
 * to its callee's entry. */
#include "arch/aarch64/aarch64.h"
#include "arch/aarch64/mirror.h"

#define PLAIN_RETURN 0xd65f03c0U

struct layout cpu_lookup_layout(const struct emitter *e)
{
    return e->standard;
}

/* Puts the landing for the address in the scratch register in the helper. */
static void look_up(struct emitter *e, enum arrival arrival)
{
    emit_settle(e, e->standard);
    cpu_constant(e, HELPER, e->environment->tables[e->version][arrival]);
    a64_insert_bits(e, HELPER, SCRATCH, 3, 16);
    a64_load(e, HELPER, HELPER, 0);
}

/* The cache's pages are not guarded, so a landing needs no bti.
 *
 * No isb comes between the load and the branch. A landing is listed only after its lines have been
 * invalidated on all cores, so this relies on a core not holding older instructions from there in
 * its pipeline for as long as that takes. The manual does not promise it. A barrier at each lookup
 * would cost more than all the rest. */
void cpu_jump_through_table(struct emitter *e, enum arrival arrival)
{
    look_up(e, arrival);
    a64_jump_register(e, HELPER);
}

void cpu_call_through_table(struct emitter *e)
{
    look_up(e, ARRIVAL_CALL);
    a64_call_register(e, HELPER);
}

void cpu_borrow_helper(struct emitter *e)
{
    emit_borrow(e, HELPER);
}

void cpu_check_target(struct emitter *e, unsigned reg, addr_t pc, addr_t wrong)
{
    unsigned difference = reg == HELPER ? SCRATCH : HELPER;
    cpu_constant(e, difference, pc);
    a64_exclusive_or(e, difference, difference, reg);
    a64_branch(e, if_not_zero(difference), aim_at(wrong));
}

/* Points the helper at the entry for the address in the register. */
static void find_mirror(struct emitter *e, unsigned return_address)
{
    emit_borrow(e, HELPER);
    a64_subtract_low16(e, HELPER, e->base, return_address, MIRROR_SHIFT);
    if (e->version)
        a64_add_constant(e, HELPER, HELPER, -(int32_t)e->version * MIRROR_STRIDE);
}

void cpu_fill_mirror(struct emitter *e, unsigned return_address)
{
    find_mirror(e, return_address);
    a64_store_pair(e, HELPER, MIRROR_TWIN, LINK, return_address);
    cpu_move(e, LINK, return_address);
    e->state.return_place = PLACE_NONE;
}

void cpu_return_landing(struct emitter *e, addr_t pc)
{
    emit_assume(e, e->standard, pc);
}

/* Records a return, and makes it. Returns the register that has its target. */
static unsigned make_return(struct emitter *e, const struct insn *insn)
{
    unsigned target = word_at(insn->bytes) == PLAIN_RETURN ? LINK : SCRATCH;
    if (target == SCRATCH && !(e->state.flags & POINT_COUNTED_AHEAD))
        cpu_load_target(e, insn);
    if (emit_writes_steps(e))
        cpu_append_target(e, target);
    emit_arrive(e, 0);
    emit_at_place(e, target == LINK ? PLACE_LINK : PLACE_SCRATCH);
    return target;
}

/* Leaves the twin in the helper, and returns the mark of a skip for a mismatch. */
static addr_t consult_mirror(struct emitter *e, unsigned target)
{
    find_mirror(e, target);
    if (target == LINK) {
        a64_load_pair(e, HELPER, SCRATCH, HELPER, MIRROR_TWIN);
        a64_exclusive_or(e, SCRATCH, SCRATCH, LINK);
        return a64_skip_if(e, if_not_zero(SCRATCH));
    }
    a64_load(e, HELPER, HELPER, MIRROR_NATIVE);
    a64_exclusive_or(e, HELPER, HELPER, SCRATCH);
    addr_t differs = a64_skip_if(e, if_not_zero(HELPER));
    find_mirror(e, target);
    a64_load(e, HELPER, HELPER, MIRROR_TWIN);
    return differs;
}

void cpu_return(struct emitter *e, const struct insn *insn)
{
    unsigned target = make_return(e, insn);
    emit_settle(e, e->standard);
    if (emit_writes_steps(e))
        cpu_check_ring(e, false, EXIT_RING_FULL_AT_RETURN);
    addr_t differs = consult_mirror(e, target);
    a64_return_register(e, HELPER);

    cpu_land(e, differs);
    if (target == LINK)
        cpu_move(e, SCRATCH, LINK);
    cpu_goto(e, e->routines->mismatch[e->version]);
}

/* A return that the mirror does not know still comes by a ret, which keeps the predictor's stack in
 * step. */
void cpu_emit_return_routines(struct emitter *e, struct routines *out)
{
    out->mismatch[e->version] = emit_begin_routine(e, e->standard);
    look_up(e, ARRIVAL_JUMP);
    a64_return_register(e, HELPER);
}

void cpu_inline_call(struct emitter *e, addr_t return_address)
{
    if (a64_is_simple_constant(e, return_address)) {
        cpu_constant(e, LINK, return_address);
        return;
    }
    emit_borrow(e, HELPER);
    cpu_constant(e, HELPER, return_address);
    cpu_move(e, LINK, HELPER);
}

void cpu_inline_return(struct emitter *e, const struct ir_op *op)
{
    unsigned target = make_return(e, op->insn);
    if (op->is_certain)
        return;
    emit_borrow(e, HELPER);
    cpu_check_target(e, target, op->target, emit_exit_aside(e, EXIT_UNFORESEEN_RETURN));
}

bool cpu_can_invert(const struct insn *branch)
{
    return a64_opposite(word_at(branch->bytes)) != NOP;
}

addr_t cpu_branch(struct emitter *e, const struct ir_op *op, struct aim aim)
{
    uint32_t word = word_at(op->insn->bytes);
    if (op->is_inverted)
        word = a64_opposite(word);
    regset_t uses = op->insn->uses;
    if (!(uses & (reg_bit(e->layout.base) | reg_bit(e->layout.cursor)))) {
        /* Settling parks a scratch register, and leaves its value there. */
        regset_t kept = e->present & uses & e->layout.parked;
        emit_settle(e, e->layout);
        e->present |= kept;
        emit_give_back(e, uses);
        return a64_branch(e, word, aim);
    }

    emit_give_back(e, uses);
    addr_t not_taken = a64_skip_if(e, a64_opposite(word));
    struct emitter taken = *e;
    emit_settle(&taken, e->layout);
    addr_t site = cpu_jump(&taken, aim);
    cpu_land(e, not_taken);
    return site;
}

/* A conditional branch reaches far enough that a rough guess will do. */
uint32_t cpu_usual_size(const struct emitter *e, const struct ir_op *op)
{
    (void)e;
    if (op->kind == IR_STATEMENT)
        return MAX_OP_BYTES;
    return op->kind == IR_COPY ? INSN_SIZE : 4 * INSN_SIZE;
}
