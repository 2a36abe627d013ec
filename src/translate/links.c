/* The ways into translated code: links from direct branches, and chains in the lookup tables. */
#include "translate/internal.h"
#include "translate/passes.h"

static size_t map_for(addr_t pc)
{
    return pc / MODULE_PAGE_SIZE % ENTRY_MAPS;
}

struct entry *entry_find(const struct translator *t, enum version version, addr_t pc)
{
    return map_get_pointer(&t->entries[version][map_for(pc)], pc);
}

struct entry *entry_make(struct translator *t, enum version version, addr_t pc)
{
    struct entry *entry = entry_find(t, version, pc);
    if (!entry) {
        entry = pool_alloc(&t->pool, sizeof *entry);
        entry->pc = pc;
        map_set_pointer(&t->entries[version][map_for(pc)], pc, entry);
    }
    return entry;
}

static void emit_call_entry(struct translator *t, struct emitter *e, addr_t pc)
{
    ir_list list = {0};
    vec_push(&list, (struct ir_op){.kind = IR_ENTER, .pc = pc});
    vec_push(&list, (struct ir_op){.kind = IR_JUMP, .pc = pc, .target = pc});
    passes_run(e->version, e->environment->bursts, &list, &t->spare_list);
    for (size_t i = 0; i + 1 < list.count; i++)
        arch->emit_op(e, &list.items[i], 0);
    vec_free(&list);
}

/* Code that leads from a branch in some arena and layout to a block. 0 if the cache is full. */
static addr_t emit_bridge(struct translator *t, struct arena *arena, struct layout layout,
                          enum arrival arrival, const struct entry *entry)
{
    if (!arena_has_room(t, arena, BRIDGE_OPS))
        return 0;
    struct emitter e = emitter_for(t, arena, SECTION_HOT, entry->region->version);
    addr_t bridge = emit_address(&e);
    arch->assume_arrival(&e, arrival, layout, entry->pc);
    if (arrival == ARRIVAL_CALL)
        emit_call_entry(t, &e, entry->pc);
    arch->emit_settle(&e, entry->region->layout);
    arch->emit_goto(&e, entry->block);
    cache_publish(t->cache, arena);
    return bridge;
}

addr_t entry_arrival(struct translator *t, struct entry *entry, enum arrival arrival)
{
    const struct region *region = entry->region;
    if (arrival == ARRIVAL_JUMP && layout_equal(region->layout, arch->standard_layout))
        return entry->block;
    if (!entry->arrivals[arrival])
        entry->arrivals[arrival] =
            emit_bridge(t, region->arena, arch->standard_layout, arrival, entry);
    return entry->arrivals[arrival];
}

static addr_t way_in(struct translator *t, const struct link *link, struct entry *entry)
{
    if (link->source->arena == entry->region->arena) {
        if (link->arrival == ARRIVAL_JUMP && layout_equal(link->layout, entry->region->layout))
            return entry->block;
        if (layout_equal(link->layout, arch->standard_layout))
            return entry_arrival(t, entry, link->arrival);
    }
    return emit_bridge(t, link->source->arena, link->layout, link->arrival, entry);
}

static void point_at(const struct link *link, addr_t destination)
{
    const struct section *section = &link->source->arena->sections[SECTION_HOT];
    arch->link(section->memory + (link->site - section->address), link->site, destination);
}

static void link_to_block(struct translator *t, struct link *link, struct entry *entry)
{
    addr_t destination = way_in(t, link, entry);
    if (!destination)
        return;
    point_at(link, destination);
    link->is_waiting = false;
}

static void link_to_stub(struct translator *t, struct link *link, addr_t pc)
{
    struct emitter e = emitter_for(t, link->source->arena, SECTION_COLD, link->source->version);
    addr_t stub = emit_address(&e);
    arch->assume_arrival(&e, link->arrival, link->layout, pc);
    arch->emit_stub(&e, link->arrival, pc);
    cache_publish(t->cache, link->source->arena);
    point_at(link, stub);
    link->is_waiting = true;
}

/* The room for a stub is part of what the source reserved for its branch. */
void link_add(struct translator *t, const struct region *source, const struct pending_site *site)
{
    struct entry *target = site->target;
    struct link *link = pool_alloc(&t->pool, sizeof *link);
    *link = (struct link){target->links, source, site->site, site->layout, site->arrival, true};
    target->links = link;
    if (target->region)
        link_to_block(t, link, target);
    if (link->is_waiting)
        link_to_stub(t, link, target->pc);
}

void links_resolve(struct translator *t, struct entry *entry)
{
    for (struct link *link = entry->links; link; link = link->next)
        if (link->is_waiting && link->source->module)
            link_to_block(t, link, entry);
}

bool entry_is_awaited(const struct entry *entry, enum arrival arrival)
{
    for (const struct link *link = entry ? entry->links : NULL; link; link = link->next)
        if (link->is_waiting && link->arrival == arrival && link->source->module)
            return true;
    return false;
}

addr_t table_head(const struct translator *t, enum version version, enum arrival arrival, addr_t pc)
{
    return cache_table(t->cache, version, arrival)[pc % TABLE_ENTRIES];
}

bool entry_is_listed(const struct translator *t, const struct entry *entry, enum arrival arrival)
{
    return entry->listed[arrival] == t->chain_epochs[entry->pc % TABLE_ENTRIES];
}

void entry_list(struct translator *t, struct entry *entry, enum arrival arrival, addr_t landing)
{
    size_t index = entry->pc % TABLE_ENTRIES;
    cache_table(t->cache, entry->region->version, arrival)[index] = landing;
    entry->listed[arrival] = t->chain_epochs[index];
}

void tables_empty_chains(struct translator *t, size_t first, size_t count)
{
    enum version versions = t->cache->environment.bursts ? VERSIONS : VERSION_RECORDING + 1;
    for (enum version version = 0; version < versions; version++) {
        for (enum arrival arrival = 0; arrival < ARRIVALS; arrival++) {
            _Atomic addr_t *table = cache_table(t->cache, version, arrival);
            addr_t miss = t->cache->arenas[0].routines.miss[version][arrival];
            for (size_t i = first; i < first + count; i++)
                atomic_store_explicit(&table[i], miss, memory_order_relaxed);
        }
    }
    for (size_t i = first; i < first + count; i++)
        t->chain_epochs[i]++;
}

/* Chains are fixed when they are emitted, so others in this one must miss and be listed anew. */
void entry_drop(struct translator *t, struct entry *entry)
{
    if (entry_is_listed(t, entry, ARRIVAL_JUMP) || entry_is_listed(t, entry, ARRIVAL_CALL))
        tables_empty_chains(t, entry->pc % TABLE_ENTRIES, 1);

    struct link *links = entry->links;
    *entry = (struct entry){.pc = entry->pc};
    for (struct link *link = links, *next; link; link = next) {
        next = link->next;
        if (!link->source->module || !arena_has_room(t, link->source->arena, BRIDGE_OPS))
            continue;
        link_to_stub(t, link, entry->pc);
        link->next = entry->links;
        entry->links = link;
    }
}
