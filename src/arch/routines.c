#include "arch/backend.h"

addr_t emit_begin_routine(struct emitter *e, struct layout layout)
{
    cpu_align(e);
    emit_assume(e, layout, 0);
    emit_at_place(e, PLACE_SCRATCH);
    return emit_address(e);
}

struct service {
    addr_t start;
    addr_t with_pc_in_slot;
};

/* Runs the runtime, and goes where it says. Whatever the version, the thread comes out with what a
 * region wants in the cursor's register, and with the same in the slot. */
static struct service emit_service(struct emitter *e)
{
    struct service service = {.start = emit_begin_routine(e, e->standard)};
    cpu_store(e, IN_SLOT(pc), arch->scratch);
    emit_at_place(e, PLACE_SLOT);
    service.with_pc_in_slot = emit_address(e);
    cpu_call_runtime(e);
    cpu_load(e, arch->spare, IN_SLOT(held));
    cpu_load(e, arch->scratch, IN_SLOT(pc));
    cpu_resume(e);
    return service;
}

/* Follows the service, so the PC is in the slot too. A thread that blocks here is in no region,
 * and may stay while all translations change. */
static addr_t emit_syscall(struct emitter *e, addr_t service_with_pc_in_slot)
{
    addr_t start = emit_begin_routine(e, e->standard);
    emit_at_place(e, PLACE_SLOT);
    emit_give_back(e, ~reg_bit(e->base));
    e->state.parked = reg_bit(e->base);
    cpu_syscall_instruction(e);

    e->state.flags = POINT_SYSCALL_MADE;
    emit_settle(e, e->standard);
    cpu_load(e, arch->scratch, IN_SLOT(pc));
    unsigned next = cpu_pass_syscall(e);
    cpu_store_constant32(e, IN_SLOT(reason), EXIT_SYSCALL_DONE);
    cpu_store(e, IN_SLOT(pc), next);
    e->state.flags = 0;
    cpu_goto(e, service_with_pc_in_slot);
    return start;
}

static addr_t emit_lookup(struct emitter *e, enum arrival arrival)
{
    addr_t start = emit_begin_routine(e, e->standard);
    if (arrival == ARRIVAL_CALL)
        e->state.return_place = PLACE_SLOT;
    cpu_jump_through_table(e, arrival);
    return start;
}

/* A call is completed first, so that the runtime never sees half of one. */
static addr_t emit_miss(struct emitter *e, enum arrival arrival)
{
    const unsigned any_other = 0;
    addr_t start = emit_begin_routine(e, cpu_lookup_layout(e));
    if (arrival == ARRIVAL_CALL) {
        e->state.return_place = PLACE_SLOT;
        emit_borrow(e, any_other);
        cpu_load(e, any_other, IN_SLOT(return_address));
        cpu_fill_mirror(e, any_other);
        /* Without bursts it starts at zero, and does not come round. */
        cpu_count_down(e, NULL, EXIT_COUNTED_AT_ENTRY);
    }
    emit_exit(e, arrival == ARRIVAL_CALL ? EXIT_CALL_MISS : EXIT_JUMP_MISS);
    return start;
}

static addr_t emit_screen_routine(struct emitter *e)
{
    addr_t start = emit_begin_routine(e, cpu_lookup_layout(e));
    cpu_store(e, IN_SLOT(retry), arch->helper);
    emit_exit(e, EXIT_STORE);
    return start;
}

static void emit_for_version(struct emitter *e, addr_t service, struct routines *out)
{
    e->layout = e->standard = standard_layout_of(e->environment->tool, e->version);
    addr_t leaving = emit_begin_routine(e, e->standard);
    emit_borrow(e, arch->spare);
    cpu_goto(e, service);
    for (unsigned reason = 0; reason < EXIT_REASONS; reason++) {
        out->exit[e->version][reason] = emit_begin_routine(e, e->standard);
        cpu_store_constant32(e, IN_SLOT(reason), reason);
        cpu_goto(e, leaving);
    }
    for (enum arrival arrival = 0; arrival < ARRIVALS; arrival++) {
        out->lookup[e->version][arrival] = emit_lookup(e, arrival);
        out->miss[e->version][arrival] = emit_miss(e, arrival);
    }
    out->runtime.lookup[e->version] = out->lookup[e->version][ARRIVAL_JUMP];
    out->screen[e->version] = emit_screen_routine(e);
    cpu_emit_return_routines(e, out);
}

/* The gate's base stays in its register throughout. */
static addr_t emit_handler_in_gate(struct emitter *e)
{
    e->layout = e->standard = standard_layout_of_gates();
    addr_t start = emit_begin_routine(e, e->standard);
    cpu_store_constant32(e, IN_SLOT(reason), EXIT_HANDLER);
    cpu_store(e, IN_SLOT(pc), arch->scratch);
    emit_at_place(e, PLACE_SLOT);
    cpu_call_runtime(e);
    cpu_resume(e);
    return start;
}

void emit_routines(struct emitter *e, struct routines *out)
{
    e->routines = out;
    e->layout = e->standard = standard_layout_of(TOOL_NONE, VERSION_RECORDING);
    struct service service = emit_service(e);
    out->runtime.syscall = emit_syscall(e, service.with_pc_in_slot);
    cpu_emit_routines(e, service.start, out);
    for (e->version = 0; e->version < VERSIONS; e->version++)
        emit_for_version(e, service.start, out);
    e->version = VERSION_RECORDING;
    if (e->environment->has_tools)
        out->handler_in_gate = emit_handler_in_gate(e);
}
