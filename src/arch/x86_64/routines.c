/* The routines, and parts of routines, that are special to x86-64. */
#include "arch/x86_64/x86_64.h"
#include "runtime/tools_abi.h"
#include "runtime/transfer.h"

#include <asm/prctl.h>
#include <sys/syscall.h>

static void park_registers(struct emitter *e)
{
    for (enum reg reg = RAX; reg < X64_REGISTERS; reg++)
        if (reg != e->base)
            emit_borrow(e, reg);
    x64_load(e, RSP, SLOT(stack_top));
}

/* pushf, popf and cld are slow. The direction flag shows in which way lodsb steps from the slot,
 * and it is hardly ever set. */
static void park_flags(struct emitter *e)
{
    x64_load(e, RSI, SLOT(self));
    x64_lodsb(e);
    x64_lahf(e);
    x64_set_if(e, IF_OVERFLOW, RAX);
    x64_store(e, SLOT(flags), RAX);
    e->state.flags |= POINT_FLAGS_PARKED;

    addr_t is_forward = x64_skip_unless_bits(e, RSI, 2);
    x64_add_to_al(e, X64_PACKED_DIRECTION);
    x64_store(e, SLOT(flags), RAX);
    x64_set_direction(e, false);
    cpu_land(e, is_forward);
}

static void restore_flags(struct emitter *e)
{
    x64_load(e, RAX, SLOT(flags));
    addr_t is_forward = x64_skip_unless_bits(e, RAX, X64_PACKED_DIRECTION);
    x64_set_direction(e, true);
    x64_add_to_al(e, (uint8_t)-X64_PACKED_DIRECTION);
    cpu_land(e, is_forward);
    x64_add_to_al(e, INT8_MAX);
    x64_sahf(e);
}

/* The runtime uses no vector register. */
void cpu_call_runtime(struct emitter *e)
{
    park_registers(e);
    park_flags(e);
    x64_load(e, RDI, SLOT(self));
    cpu_constant(e, RAX, e->environment->runtime);
    x64_call_register(e, RAX);
    if (e->base != NO_REGISTER)
        x64_lea(e, e->base, at(RSP, -SLOT_HANDLER_STACK_TOP));
    x64_store(e, SLOT(resume), RAX);

    restore_flags(e);
    emit_settle(e, e->standard);
}

void cpu_resume(struct emitter *e)
{
    x64_jump_through(e, SLOT(resume));
}

/* The instruction left the flags in r11, as it does natively, and a cache address in rcx. */
unsigned cpu_pass_syscall(struct emitter *e)
{
    x64_lea(e, RCX, at(SCRATCH, X64_SYSCALL_SIZE));
    return RCX;
}

/* Called by the runtime, so the whole native state is in the slot. */
static addr_t emit_transfer(struct emitter *e)
{
    static const enum reg arguments[] = X64_SYSCALL_ARGUMENTS;
    cpu_align(e);
    e->state = point_in_runtime();
    addr_t failed = emit_address(e);
    x64_ret(e);

    addr_t start = emit_address(e);
    cpu_move(e, RCX, RDI);
    x64_load(e, RAX, at(RCX, offsetof(struct transfer_piece, number)));
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        x64_load(e, arguments[i], at(RCX, (int32_t)offsetof(struct transfer_piece, args[i])));
    cpu_syscall_instruction(e);
    e->state.flags |= POINT_ADDS_RESULT;
    x64_test(e, RAX);
    x64_branch(e, IF_SIGN, aim_at(failed));
    x64_load(e, RCX, home(RAX));
    x64_lea(e, RCX, at_sum(RCX, RAX, 0));
    x64_store(e, home(RAX), RCX);
    e->state = point_in_runtime();
    x64_ret(e);
    return start;
}

/* Leaves the cache with no controller. Only iretq sets the PC without a register, the GS base or
 * the program's stack, so the rest of the state waits on the slot's stack too. */
static addr_t emit_leave(struct emitter *e)
{
    addr_t start = emit_begin_routine(e, e->standard);
    emit_at_place(e, PLACE_SLOT);
    park_registers(e);

    x64_read_ss(e, RAX);
    x64_push(e, RAX);
    x64_push_from(e, home(RSP));
    x64_pushf(e);
    x64_read_cs(e, RAX);
    x64_push(e, RAX);
    x64_push_from(e, SLOT(pc));

    x64_load(e, RBX, SLOT(self));
    cpu_constant(e, RAX, SYS_arch_prctl);
    cpu_constant(e, RDI, ARCH_SET_GS);
    cpu_constant(e, RSI, 0);
    cpu_syscall_instruction(e);

    for (enum reg reg = RAX; reg < X64_REGISTERS; reg++)
        if (reg != RSP && reg != RBX)
            x64_load(e, reg, at(RBX, home(reg).displacement));
    x64_load(e, RBX, at(RBX, home(RBX).displacement));
    x64_iret(e);
    return start;
}

/* Where a return goes when the mirror does not know it. It still comes by a ret, which keeps the
 * predictor's stack in step. */
static addr_t emit_unpaired_landing(struct emitter *e)
{
    addr_t start = emit_begin_routine(e, e->standard);
    e->state.return_place = PLACE_SCRATCH;
    e->state.flags = POINT_RETURNED;
    x64_store(e, at(RSP, -8), SCRATCH);
    e->state.return_place = PLACE_NONE;
    e->state.flags = 0;
    if (emit_writes_steps(e))
        cpu_check_ring(e, false, EXIT_RING_FULL_AT_RETURN);
    cpu_jump_through_table(e, ARRIVAL_JUMP);
    return start;
}

static addr_t emit_mismatch(struct emitter *e)
{
    addr_t unpaired = emit_unpaired_landing(e);
    addr_t start = emit_begin_routine(e, cpu_lookup_layout(e));
    x64_assume_returning(e);
    cpu_constant(e, RCX, unpaired);
    x64_store(e, at(RSP, 0), RCX);
    emit_settle(e, e->standard);
    x64_ret(e);
    return start;
}

/* Unlike a callee's entry, this does not care what the call has pushed. */
static addr_t emit_finish_call(struct emitter *e, addr_t service)
{
    addr_t start = emit_begin_routine(e, e->standard);
    e->state.return_place = PLACE_SLOT;
    emit_borrow(e, RCX);
    x64_load(e, RCX, SLOT(return_address));
    x64_store(e, at(RSP, 0), RCX);
    e->state.return_place = PLACE_NONE;
    emit_settle(e, e->standard);
    cpu_store_constant32(e, IN_SLOT(reason), EXIT_INSTRUCTION);
    cpu_goto(e, service);
    return start;
}

void cpu_emit_return_routines(struct emitter *e, struct routines *out)
{
    out->mismatch[e->version] = emit_mismatch(e);
    if (emit_writes_steps(e)) {
        out->returning = emit_begin_routine(e, e->standard);
        x64_return_through_mirror(e);
    }
}

void cpu_emit_routines(struct emitter *e, addr_t service, struct routines *out)
{
    out->runtime.transfer = emit_transfer(e);
    out->runtime.leave = emit_leave(e);
    out->runtime.finish_call = emit_finish_call(e, service);
}
