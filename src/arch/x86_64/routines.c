/* The code that all regions of an arena share. Each routine is entered in the standard layout,
 * with a native address in the scratch register. */
#include "arch/x86_64/x86_64.h"
#include "runtime/transfer.h"

#include <asm/prctl.h>
#include <sys/syscall.h>

static addr_t begin(struct emitter *e, struct layout layout)
{
    x64_emit_alignment(e);
    emit_assume(e, layout, 0);
    emit_at_place(e, PLACE_SCRATCH);
    return emit_address(e);
}

static void park_everything(struct emitter *e)
{
    for (enum reg reg = RAX; reg < X64_REGISTERS; reg++)
        x64_borrow(e, reg);
    x64_load(e, RSP, SLOT(stack_top));
    x64_pushf(e);
    x64_pop_to(e, SLOT(flags));
    e->state.flags |= POINT_FLAGS_PARKED;
}

struct service {
    addr_t start;
    addr_t with_pc_in_slot;
};

/* Saves the whole native state, runs the runtime on the slot's stack, and goes where it says.
 * The runtime uses no vector register. Whatever the version, the thread comes out with what a
 * region wants in the cursor's register, and with the same in the slot. */
static struct service emit_service(struct emitter *e)
{
    struct service service = {.start = begin(e, e->standard)};
    x64_store(e, SLOT(pc), SCRATCH);
    emit_at_place(e, PLACE_SLOT);
    service.with_pc_in_slot = emit_address(e);
    park_everything(e);

    x64_cld(e);
    x64_load(e, RDI, SLOT(self));
    x64_constant(e, RAX, e->environment->runtime);
    x64_call_register(e, RAX);
    x64_store(e, SLOT(resume), RAX);

    x64_push_from(e, SLOT(flags));
    x64_popf(e);
    x64_settle(e, e->standard);
    x64_load(e, CURSOR, SLOT(held));
    x64_load(e, SCRATCH, SLOT(pc));
    x64_jump_through(e, SLOT(resume));
    return service;
}

/* Follows the service, so the PC is in the slot too. A thread that blocks here is in no region,
 * and may stay while all translations change. */
static addr_t emit_syscall(struct emitter *e, addr_t service_with_pc_in_slot)
{
    addr_t start = begin(e, e->standard);
    emit_at_place(e, PLACE_SLOT);
    x64_give_back(e, all_registers);
    e->state.parked = 0;
    x64_syscall(e);

    /* The instruction left the flags in r11, as it does natively, and a cache address in rcx. */
    e->state.flags = POINT_SYSCALL_MADE;
    x64_borrow(e, CURSOR);
    x64_borrow(e, SCRATCH);
    x64_load(e, SCRATCH, SLOT(pc));
    x64_lea(e, RCX, at(SCRATCH, X64_SYSCALL_SIZE));
    x64_store_constant32(e, SLOT(reason), EXIT_SYSCALL_DONE);
    x64_store(e, SLOT(pc), RCX);
    e->state.flags = 0;
    x64_jump(e, service_with_pc_in_slot);
    return start;
}

/* Called by the runtime, so the whole native state is in the slot. */
static addr_t emit_transfer(struct emitter *e)
{
    static const enum reg arguments[] = X64_SYSCALL_ARGUMENTS;
    x64_emit_alignment(e);
    e->state = point_in_runtime();
    addr_t failed = emit_address(e);
    x64_ret(e);

    addr_t start = emit_address(e);
    x64_move(e, RCX, RDI);
    x64_load(e, RAX, at(RCX, offsetof(struct transfer_piece, number)));
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        x64_load(e, arguments[i], at(RCX, (int32_t)offsetof(struct transfer_piece, args[i])));
    x64_syscall(e);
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
    addr_t start = begin(e, e->standard);
    emit_at_place(e, PLACE_SLOT);
    park_everything(e);

    x64_read_ss(e, RAX);
    x64_push(e, RAX);
    x64_push_from(e, home(RSP));
    x64_push_from(e, SLOT(flags));
    x64_read_cs(e, RAX);
    x64_push(e, RAX);
    x64_push_from(e, SLOT(pc));

    x64_load(e, RBX, SLOT(self));
    x64_constant(e, RAX, SYS_arch_prctl);
    x64_constant(e, RDI, ARCH_SET_GS);
    x64_constant(e, RSI, 0);
    x64_syscall(e);

    for (enum reg reg = RAX; reg < X64_REGISTERS; reg++)
        if (reg != RSP && reg != RBX)
            x64_load(e, reg, at(RBX, home(reg).displacement));
    x64_load(e, RBX, at(RBX, home(RBX).displacement));
    x64_iret(e);
    return start;
}

static addr_t emit_lookup(struct emitter *e, enum arrival arrival)
{
    addr_t start = begin(e, e->standard);
    if (arrival == ARRIVAL_CALL)
        e->state.return_place = PLACE_SLOT;
    x64_jump_through(e, x64_table_entry(e, arrival));
    return start;
}

/* A call is completed first, so that the runtime never sees half of one. */
static addr_t emit_miss(struct emitter *e, enum arrival arrival)
{
    addr_t start = begin(e, x64_lookup_layout(e));
    if (arrival == ARRIVAL_CALL) {
        e->state.return_place = PLACE_SLOT;
        x64_borrow(e, RAX);
        x64_load(e, RAX, SLOT(return_address));
        x64_fill_mirror(e, RAX);
        /* Without bursts it starts at zero, and does not come round. */
        x64_count_down(e, EXIT_COUNTED_AT_ENTRY);
    }
    x64_exit(e, arrival == ARRIVAL_CALL ? EXIT_CALL_MISS : EXIT_JUMP_MISS);
    return start;
}

/* Where a return goes when the mirror does not know it. It still comes by a ret, which keeps the
 * predictor's stack in step. */
static addr_t emit_unpaired_landing(struct emitter *e)
{
    addr_t start = begin(e, e->standard);
    e->state.return_place = PLACE_SCRATCH;
    e->state.flags = POINT_RETURNED;
    x64_store(e, at(RSP, -8), SCRATCH);
    e->state.return_place = PLACE_NONE;
    e->state.flags = 0;
    if (emit_writes_steps(e))
        x64_check_ring(e, EXIT_RING_FULL_AT_RETURN);
    x64_jump_through(e, x64_table_entry(e, ARRIVAL_JUMP));
    return start;
}

static addr_t emit_mismatch(struct emitter *e)
{
    addr_t unpaired = emit_unpaired_landing(e);
    addr_t start = begin(e, x64_lookup_layout(e));
    x64_assume_returning(e);
    x64_constant(e, RCX, unpaired);
    x64_store(e, at(RSP, 0), RCX);
    x64_settle(e, e->standard);
    x64_ret(e);
    return start;
}

/* Unlike a callee's entry, this does not care what the call has pushed. */
static addr_t emit_finish_call(struct emitter *e, struct service service)
{
    addr_t start = begin(e, e->standard);
    e->state.return_place = PLACE_SLOT;
    x64_borrow(e, RCX);
    x64_load(e, RCX, SLOT(return_address));
    x64_store(e, at(RSP, 0), RCX);
    e->state.return_place = PLACE_NONE;
    x64_settle(e, e->standard);
    x64_store_constant32(e, SLOT(reason), EXIT_INSTRUCTION);
    x64_jump(e, service.start);
    return start;
}

static void emit_for_version(struct emitter *e, struct service service, struct routines *out)
{
    e->layout = e->standard = standard_layout_of(e->environment->tool, e->version);
    addr_t leaving = begin(e, e->standard);
    x64_borrow(e, CURSOR);
    x64_jump(e, service.start);
    for (unsigned reason = 0; reason < EXIT_REASONS; reason++) {
        out->exit[e->version][reason] = begin(e, e->standard);
        x64_store_constant32(e, SLOT(reason), reason);
        x64_jump(e, leaving);
    }
    for (enum arrival arrival = 0; arrival < ARRIVALS; arrival++) {
        out->lookup[e->version][arrival] = emit_lookup(e, arrival);
        out->miss[e->version][arrival] = emit_miss(e, arrival);
    }
    out->runtime.lookup[e->version] = out->lookup[e->version][ARRIVAL_JUMP];
    out->mismatch[e->version] = emit_mismatch(e);
    if (emit_writes_steps(e)) {
        out->returning = begin(e, e->standard);
        x64_return_through_mirror(e);
    }
}

void x64_emit_routines(struct emitter *e, struct routines *out)
{
    e->routines = out;
    e->layout = e->standard = standard_layout_of(TOOL_NONE, VERSION_RECORDING);
    struct service service = emit_service(e);
    out->runtime.syscall = emit_syscall(e, service.with_pc_in_slot);
    out->runtime.transfer = emit_transfer(e);
    out->runtime.leave = emit_leave(e);
    out->runtime.finish_call = emit_finish_call(e, service);
    for (e->version = 0; e->version < VERSIONS; e->version++)
        emit_for_version(e, service, out);
}
