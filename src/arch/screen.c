/* The code in front of a store: see runtime/screen_abi.h. */
#include "arch/backend.h"

/* From the standard layout to the state in which the hot code has been left. */
static void rejoin(struct emitter *e, const struct emitter *hot)
{
    emit_settle(
        e, (struct layout){hot->state.parked, hot->state.cursor, hot->base, hot->state.is_stashed});
    emit_give_back(e, hot->present & hot->state.parked);
    cpu_goto(e, emit_address(hot));
}

/* As for a handler, the slot says where among its tools' statements the thread is. */
static void leave_bookmark(struct emitter *e)
{
    cpu_store(e, IN_SLOT(back), arch->helper);
    cpu_store_constant32(e, IN_SLOT(handling), HANDLING_DONE); /* which may use the helper */
    cpu_load(e, arch->helper, IN_SLOT(back));
}

void emit_screen(struct emitter *e, const struct ir_op *op)
{
    addr_t marked = e->cold->address + e->cold->offset;
    if (op->store->extent == EXTENT_FIXED)
        cpu_jump_if_marked(e, op->store, marked);
    else
        cpu_goto(e, marked);

    struct emitter aside = emit_aside(e);
    emit_settle(&aside, cpu_lookup_layout(e));
    addr_t site = cpu_address_ahead(&aside, arch->helper);
    if (e->environment->has_tools)
        leave_bookmark(&aside);
    cpu_constant(&aside, arch->scratch, op->pc);
    cpu_goto(&aside, e->routines->screen[e->version]);
    cpu_land_address(&aside, site);
    emit_instruction(&aside, (const uint8_t *)op->store, sizeof *op->store);

    emit_assume(&aside, e->standard, op->pc);
    if (e->environment->has_tools)
        cpu_store_constant32(&aside, IN_SLOT(handling), HANDLING_NONE);
    rejoin(&aside, e);
}
