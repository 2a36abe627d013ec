/* Translating code before a thread needs it. */
#include "translate/internal.h"

static void expect(struct translator *t, struct expectation expectation)
{
    const size_t most = MIB(1);
    if (t->expected.count < most)
        vec_push(&t->expected, expectation);
}

void translator_expect(struct translator *t, struct expectation expectation)
{
    expectation.version = VERSION_RECORDING;
    expect(t, expectation);
    expectation.version = VERSION_CHECKING;
    if (t->cache->environment.bursts && !versions_are_chosen(&t->cache->environment))
        expect(t, expectation);
}

/* A guess stays within the module: another may not be ready to be read. The rest of a function
 * costs no foresight. A region's first link is the last in its list, so it is taken up first. */
void look_ahead(struct translator *t, struct region *region, uint8_t foresight)
{
    if (foresight <= region->foresight || region->module->is_generated || region->is_planned)
        return;
    region->foresight = foresight;
    const struct module *module = region->module;
    struct range function = image_function_at(&module->layout, region->entries->pc);
    for (const struct link *link = region->links; link; link = link->next_in_region) {
        addr_t pc = link->target->pc;
        uint8_t left = (uint8_t)(foresight - !range_has(function, pc));
        if ((link->is_waiting || left) && range_has(module->mapping.range, pc))
            expect(t, (struct expectation){.pc = pc,
                                           .version = (uint8_t)region->version,
                                           .arrival = (uint8_t)link->arrival,
                                           .foresight = left});
    }
}

/* A guess must not drive out code that has run. */
bool translator_work_ahead(struct translator *t)
{
    if (!segments_are_plenty(t) || translator_needs_purge(t))
        t->expected.count = 0;
    for (size_t blocks = t->blocks; t->expected.count && t->blocks == blocks;) {
        struct expectation next = t->expected.items[--t->expected.count];
        const char *obstacle;
        if (next.needs_block && !entry_translated(t, next.version, next.pc))
            continue;
        struct entry *entry = translate(
            t, next.version, next.pc, (struct prologue){next.arrival, next.is_indirect}, &obstacle);
        if (entry)
            look_ahead(t, entry->region, next.foresight);
    }
    return t->expected.count;
}

bool translator_has_work_ahead(const struct translator *t)
{
    return t->expected.count;
}

/* A word that is no return address costs a landing that nothing uses. */
void translator_prepare_returns(struct translator *t, enum version version, addr_t sp)
{
    enum {
        PAGES = 4
    };
    addr_t stack[(size_t)PAGES * MODULE_PAGE_SIZE / sizeof(addr_t)];
    size_t count =
        maps_read_stack(t->modules->process, t->modules->maps, sp, stack, COUNT_OF(stack));
    for (size_t i = 0; i < count && segments_are_plenty(t); i++) {
        struct entry *entry = stack[i] ? entry_translated(t, version, stack[i]) : NULL;
        if (entry && !entry_is_listed(t, entry, ARRIVAL_JUMP))
            entry_add_landing(t, entry, ARRIVAL_JUMP);
    }
}
