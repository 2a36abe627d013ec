/* The routines, and parts of routines, that are special to AArch64. */
#include "arch/aarch64/aarch64.h"
#include "runtime/transfer.h"

/* Between the slot and each register that the standard layout leaves to the program. */
static void move_all(struct emitter *e, bool to_slot)
{
    regset_t left = ~e->standard.parked & ~reg_bit(SP);
    while (left) {
        unsigned reg = (unsigned)__builtin_ctz(left);
        bool has_next = left & reg_bit(reg + 1);
        if (has_next && to_slot)
            a64_store_pair(e, BASE, (int32_t)home_of(reg), reg, reg + 1);
        else if (has_next)
            a64_load_pair(e, reg, reg + 1, BASE, (int32_t)home_of(reg));
        else if (to_slot)
            cpu_store(e, home_of(reg), reg);
        else
            cpu_load(e, reg, home_of(reg));
        left &= ~(reg_bit(reg) | reg_bit(reg + 1));
    }
}

/* The runtime keeps the base, and uses no vector register. */
void cpu_call_runtime(struct emitter *e)
{
    struct point outside = e->state;
    move_all(e, true);
    a64_move_with_sp(e, HELPER, SP);
    cpu_store(e, home_of(SP), HELPER);
    a64_read_flags(e, HELPER);
    cpu_store(e, IN_SLOT(flags), HELPER);
    e->state = point_in_runtime();

    cpu_load(e, HELPER, IN_SLOT(stack_top));
    a64_move_with_sp(e, SP, HELPER);
    cpu_move(e, X0, BASE);
    cpu_constant(e, HELPER, e->environment->runtime);
    a64_call_register(e, HELPER);
    cpu_store(e, IN_SLOT(resume), X0);

    cpu_load(e, HELPER, IN_SLOT(flags));
    a64_write_flags(e, HELPER);
    cpu_load(e, HELPER, home_of(SP));
    a64_move_with_sp(e, SP, HELPER);
    move_all(e, false);
    e->state = outside;
}

/* The thread has learned by a load that there is new code. Without the barrier, this core could run
 * what it had fetched from there before. */
void cpu_resume(struct emitter *e)
{
    cpu_load(e, HELPER, IN_SLOT(resume));
    a64_put(e, ISB);
    a64_jump_register(e, HELPER);
}

unsigned cpu_pass_syscall(struct emitter *e)
{
    a64_add_constant(e, SCRATCH, SCRATCH, INSN_SIZE);
    return SCRATCH;
}

/* Called by the runtime, so the whole native state is in the slot. */
static addr_t emit_transfer(struct emitter *e)
{
    addr_t start = emit_begin_routine(e, e->standard);
    e->state = point_in_runtime();
    a64_load(e, X8, X0, offsetof(struct transfer_piece, number));
    for (unsigned reg = SYSCALL_ARGUMENTS; reg--;)
        a64_load(e, reg, X0, (int32_t)offsetof(struct transfer_piece, args[reg]));
    cpu_syscall_instruction(e);
    e->state.flags |= POINT_ADDS_RESULT;
    addr_t failed = a64_skip_if(e, if_bit_set(X0, 63));
    cpu_load(e, HELPER, home_of(X0));
    a64_add(e, HELPER, HELPER, X0);
    cpu_store(e, home_of(X0), HELPER);
    e->state = point_in_runtime();
    cpu_land(e, failed);
    a64_return_register(e, LINK);
    return start;
}

void cpu_emit_routines(struct emitter *e, addr_t service, struct routines *out)
{
    (void)service;
    out->runtime.transfer = emit_transfer(e);
}
