/* A DynamoRIO client that traces branches the plain way: a clean call at each one stores its
 * source and target in a ring of the thread's, which nobody reads. */
#include <dr_api.h>

enum {
    RING_BRANCHES = 4096
};

struct ring {
    size_t count;
    struct branch {
        app_pc from;
        app_pc to;
    } branches[RING_BRANCHES];
};

static void store_branch(app_pc from, app_pc to)
{
    struct ring *ring = dr_get_tls_field(dr_get_current_drcontext());
    ring->branches[ring->count++ % RING_BRANCHES] = (struct branch){from, to};
}

static void store_conditional(app_pc from, app_pc target, int taken)
{
    store_branch(from, taken ? target : NULL);
}

static dr_emit_flags_t instrument(void *context, void *tag, instrlist_t *block, bool for_trace,
                                  bool translating)
{
    for (instr_t *at = instrlist_first_app(block); at; at = instr_get_next_app(at)) {
        if (instr_is_cbr(at))
            dr_insert_cbr_instrumentation(context, block, at, store_conditional);
        else if (instr_is_ubr(at))
            dr_insert_ubr_instrumentation(context, block, at, store_branch);
        else if (instr_is_call_direct(at))
            dr_insert_call_instrumentation(context, block, at, store_branch);
        else if (instr_is_mbr(at))
            dr_insert_mbr_instrumentation(context, block, at, store_branch, SPILL_SLOT_1);
    }
    return DR_EMIT_DEFAULT;
}

static void begin_thread(void *context)
{
    struct ring *ring = dr_thread_alloc(context, sizeof *ring);
    ring->count = 0;
    dr_set_tls_field(context, ring);
}

static void end_thread(void *context)
{
    dr_thread_free(context, dr_get_tls_field(context), sizeof(struct ring));
}

DR_EXPORT void dr_client_main(client_id_t id, int argc, const char *argv[])
{
    dr_register_thread_init_event(begin_thread);
    dr_register_thread_exit_event(end_thread);
    dr_register_bb_event(instrument);
}
