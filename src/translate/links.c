/* The ways into translated code: links from direct branches, and chains in the lookup tables. */
#include "translate/internal.h"

static struct map *page_of(const struct translator *t, enum version version, addr_t pc)
{
    return map_get_pointer(&t->pages[version], pc / MODULE_PAGE_SIZE);
}

struct entry *entry_find(const struct translator *t, enum version version, addr_t pc)
{
    const struct map *page = page_of(t, version, pc);
    return page ? map_get_pointer(page, pc) : NULL;
}

struct entry *entry_translated(const struct translator *t, enum version version, addr_t pc)
{
    struct entry *entry = entry_find(t, version, pc);
    return entry && entry->region ? entry : NULL;
}

struct entry *entry_make(struct translator *t, enum version version, addr_t pc)
{
    struct map *page = page_of(t, version, pc);
    if (!page)
        map_set_pointer(&t->pages[version], pc / MODULE_PAGE_SIZE, page = NEW(struct map));
    struct entry *entry = map_get_pointer(page, pc);
    if (!entry) {
        entry = pool_alloc(&t->entry_pool, sizeof *entry);
        entry->pc = pc;
        map_set_pointer(page, pc, entry);
    }
    return entry;
}

static void page_free(struct map *page)
{
    map_free(page);
    free(page);
}

static void entry_free_if_unused(struct translator *t, enum version version, struct entry *entry)
{
    if (entry->region || entry->links)
        return;
    struct map *page = page_of(t, version, entry->pc);
    map_remove(page, entry->pc);
    if (!page->count) {
        page_free(page);
        map_remove(&t->pages[version], entry->pc / MODULE_PAGE_SIZE);
    }
    pool_release(&t->entry_pool, entry);
}

void entries_free_all(struct translator *t)
{
    for (enum version version = 0; version < VERSIONS; version++) {
        map_each (page, &t->pages[version])
            page_free(map_pointer(page->value));
        map_free(&t->pages[version]);
    }
    pool_free(&t->entry_pool);
}

static void emit_call_entry(struct translator *t, struct emitter *e, addr_t pc)
{
    ir_list list = {0};
    vec_push(&list, (struct ir_op){.kind = IR_ENTER, .pc = pc});
    vec_push(&list, (struct ir_op){.kind = IR_JUMP, .pc = pc, .target = pc, .number = NO_BLOCK});
    passes_run(e->environment, e->version, &list, &t->spare_list, &t->counters);
    for (size_t i = 0; i + 1 < list.count; i++)
        emit_operation(e, &list.items[i], aim_at(0));
    vec_free(&list);
}

/* Code that leads from a branch in some arena and layout to a block. 0 if the cache is full. */
static addr_t emit_bridge(struct translator *t, size_t arena, struct layout layout,
                          enum arrival arrival, const struct entry *entry)
{
    struct segment *segment = segment_with_room(t, arena, BRIDGE_OPS);
    if (!segment)
        return 0;
    struct emitter e = emitter_for(t, segment, arena, entry->region->version);
    addr_t bridge = emit_address(&e);
    emit_assume_arrival(&e, arrival, layout, entry->pc);
    if (arrival == ARRIVAL_CALL)
        emit_call_entry(t, &e, entry->pc);
    emit_settle(&e, entry->region->layout);
    cpu_goto(&e, entry->block);
    cache_publish(t->cache, segment);
    return bridge;
}

static struct layout standard_for(const struct translator *t, const struct region *region)
{
    return standard_layout_of(t->cache->environment.tool, region->version);
}

addr_t entry_arrival(struct translator *t, struct entry *entry, enum arrival arrival)
{
    const struct region *region = entry->region;
    struct layout standard = standard_for(t, region);
    if (arrival == ARRIVAL_JUMP && layout_equal(region->layout, standard))
        return entry->block;
    if (!entry->arrivals[arrival])
        entry->arrivals[arrival] = emit_bridge(t, region->arena, standard, arrival, entry);
    return entry->arrivals[arrival];
}

static addr_t way_in(struct translator *t, const struct link *link)
{
    struct entry *entry = link->target;
    struct layout standard = standard_for(t, link->source);
    struct layout layout = link->arrival == ARRIVAL_CALL ? standard : link->source->layout;
    if (link->source->arena == entry->region->arena) {
        if (link->arrival == ARRIVAL_JUMP && layout_equal(layout, entry->region->layout))
            return entry->block;
        if (layout_equal(layout, standard))
            return entry_arrival(t, entry, link->arrival);
    }
    return emit_bridge(t, link->source->arena, layout, link->arrival, entry);
}

static void point_at(const struct translator *t, struct link *link, addr_t destination)
{
    uint64_t offset = link->site - t->cache->geometry.arenas[link->source->arena];
    uint8_t *site = t->cache->code + CODE_ARENAS_OFFSET + offset;
    cpu_link(site, link->site, destination);
    cache_sync_code(site, sizeof(uint32_t));
    link->is_waiting = destination == link->stub;
}

static void link_up(struct translator *t, struct link *link)
{
    const struct region *region = link->target->region;
    bool may_enter = region && !region->is_suspended;
    if (may_enter && !link->way_in)
        link->way_in = way_in(t, link);
    point_at(t, link, may_enter && link->way_in ? link->way_in : link->stub);
}

void link_add(struct translator *t, struct region *source, const struct exit_site *exit)
{
    struct entry *target = entry_make(t, source->version, exit->op->target);
    struct link *link = pool_alloc(&t->link_pool, sizeof *link);
    *link = (struct link){
        .next = target->links,
        .place = &target->links,
        .next_in_region = source->links,
        .source = source,
        .target = target,
        .site = exit->site,
        .stub = exit->stub,
        .arrival = exit->op->kind == IR_CALL ? ARRIVAL_CALL : ARRIVAL_JUMP,
    };
    if (link->next)
        link->next->place = &link->next;
    source->links = target->links = link;
    link_up(t, link);
}

void links_resolve(struct translator *t, struct entry *entry)
{
    for (struct link *link = entry->links; link; link = link->next)
        if (link->is_waiting)
            link_up(t, link);
}

bool entry_is_awaited(const struct entry *entry, enum arrival arrival)
{
    for (const struct link *link = entry ? entry->links : NULL; link; link = link->next)
        if (link->is_waiting && link->arrival == arrival)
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
    struct footprint *footprint = entry->region->footprint;
    addr_t next = table_head(t, entry->region->version, arrival, entry->pc);
    if (footprint)
        vec_push(&footprint->listings, (struct listing){entry, arrival, landing, next});
    cache_table(t->cache, entry->region->version, arrival)[index] = landing;
    entry->listed[arrival] = t->chain_epochs[index];
}

void entry_add_landing(struct translator *t, struct entry *entry, enum arrival arrival)
{
    const struct region *region = entry->region;
    if (region->is_suspended)
        return;
    addr_t destination = arrival == ARRIVAL_CALL ? entry_arrival(t, entry, arrival) : entry->block;
    struct segment *segment = destination ? segment_with_room(t, region->arena, BRIDGE_OPS) : NULL;
    if (!segment)
        return;
    struct emitter e = emitter_for(t, segment, region->arena, region->version);
    addr_t landing =
        emit_landing(&e, arrival, entry->pc, table_head(t, region->version, arrival, entry->pc));
    emit_settle(&e, arrival == ARRIVAL_CALL ? e.standard : region->layout);
    cpu_goto(&e, destination);
    cache_publish(t->cache, segment);
    entry_list(t, entry, arrival, landing);
}

void tables_empty_chains(struct translator *t, size_t first, size_t count)
{
    enum version versions = t->cache->environment.bursts ? VERSIONS : VERSION_RECORDING + 1;
    for (enum version version = 0; version < versions; version++) {
        for (enum arrival arrival = 0; arrival < ARRIVALS; arrival++) {
            _Atomic addr_t *table = cache_table(t->cache, version, arrival);
            addr_t miss = t->cache->routines[0].miss[version][arrival];
            for (size_t i = first; i < first + count; i++)
                atomic_store_explicit(&table[i], miss, memory_order_relaxed);
        }
    }
    for (size_t i = first; i < first + count; i++)
        t->chain_epochs[i]++;
}

/* Chains are fixed when they are emitted, so others in this one must miss and be listed anew. */
static void cut_off(struct translator *t, const struct entry *entry)
{
    if (entry_is_listed(t, entry, ARRIVAL_JUMP) || entry_is_listed(t, entry, ARRIVAL_CALL))
        tables_empty_chains(t, entry->pc % TABLE_ENTRIES, 1);
    for (struct link *link = entry->links; link; link = link->next)
        point_at(t, link, link->stub);
}

void links_suspend_region(struct translator *t, struct region *region)
{
    region->is_suspended = true;
    for (const struct entry *entry = region->entries; entry; entry = entry->next_in_region)
        cut_off(t, entry);
}

/* A landing can be listed again if its chain goes on as it did. */
void links_resume_region(struct translator *t, struct region *region)
{
    struct footprint *footprint = region->footprint;
    size_t count = footprint->listings.count;
    region->is_suspended = false;
    for (struct entry *entry = region->entries; entry; entry = entry->next_in_region)
        links_resolve(t, entry);
    footprint->listings.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct listing old = footprint->listings.items[i];
        if (table_head(t, region->version, old.arrival, old.entry->pc) == old.next)
            entry_list(t, old.entry, old.arrival, old.landing);
    }
}

static void entry_drop(struct translator *t, struct entry *entry)
{
    enum version version = entry->region->version;
    cut_off(t, entry);
    *entry = (struct entry){.pc = entry->pc, .links = entry->links};
    for (struct link *link = entry->links; link; link = link->next)
        link->way_in = 0;
    entry_free_if_unused(t, version, entry);
    t->blocks--;
}

/* A thread may still be in the region. Its own branches go to their stubs, since nobody would know
 * to unlink them later. */
void links_drop_region(struct translator *t, struct region *region)
{
    for (struct link *link = region->links, *next; link; link = next) {
        next = link->next_in_region;
        point_at(t, link, link->stub);
        *link->place = link->next;
        if (link->next)
            link->next->place = link->place;
        entry_free_if_unused(t, region->version, link->target);
        pool_release(&t->link_pool, link);
    }
    for (struct entry *entry = region->entries, *next; entry; entry = next) {
        next = entry->next_in_region;
        entry_drop(t, entry);
    }
    region->links = NULL;
    region->entries = NULL;
}
