#include "translate/internal.h"

struct translator *translator_new(struct cache *cache, struct modules *modules, bool bursts,
                                  struct translation_observer observer)
{
    struct translator *t = NEW(struct translator);
    t->cache = cache;
    t->modules = modules;
    t->observer = observer;
    t->chain_epochs = mem_zeroed(TABLE_ENTRIES, sizeof *t->chain_epochs);
    t->discovery = NEW(struct discovery);

    cache->environment.bursts = bursts;
    for (size_t i = 0; i < cache->geometry.arena_count; i++) {
        struct arena *arena = &cache->arenas[i];
        struct emitter e = emitter_for(t, arena, SECTION_HOT, VERSION_RECORDING);
        arch->emit_routines(&e, &arena->routines);
        cache_publish(cache, arena);
        t->empty_arenas[i] = *arena;
    }
    cache->config->routines = cache->arenas[0].routines.runtime;
    return t;
}

bool translator_prepare(struct translator *t)
{
    enum {
        CHAINS_AT_ONCE = TABLE_ENTRIES / 16
    };
    if (t->chains_ready == TABLE_ENTRIES)
        return false;
    tables_empty_chains(t, t->chains_ready, CHAINS_AT_ONCE);
    t->chains_ready += CHAINS_AT_ONCE;
    return true;
}

static void forget_all_code(struct translator *t)
{
    pool_free(&t->pool);
    t->regions = NULL;
    t->blocks = t->dropped_blocks = 0;
    for (enum version version = 0; version < VERSIONS; version++)
        for (size_t i = 0; i < ENTRY_MAPS; i++)
            map_free(&t->entries[version][i]);
}

void translator_free(struct translator *t)
{
    if (!t)
        return;
    forget_all_code(t);
    discovery_free(t->discovery);
    vec_free(&t->list);
    vec_free(&t->spare_list);
    vec_free(&t->sites);
    free(t->chain_epochs);
    free(t);
}

static struct entry *translated(const struct translator *t, enum version version, addr_t pc)
{
    struct entry *entry = entry_find(t, version, pc);
    return entry && entry->region ? entry : NULL;
}

static bool runs_only_natively(const struct translator *t, struct module *module, addr_t pc)
{
    struct insn insn;
    module_decode(t->modules, module, pc, &insn);
    return insn.role == INSN_NATIVE;
}

/* Makes sure that a block starts at the address. Returns NULL, or the obstacle. */
static const char *translate(struct translator *t, enum version version, addr_t pc,
                             struct prologue prologue)
{
    const char *obstacle = NULL;
    struct module *module = modules_at(t->modules, pc, &obstacle);
    if (!module)
        return obstacle;
    if (runs_only_natively(t, module, pc))
        return rseq_section_at(&module->rseq, pc) ? "rseq" : "instruction";
    if (translated(t, version, pc))
        return NULL;
    if (!module->id)
        t->observer.on_module(t->observer.context, module);

    /* Coming into the middle of a function must not leave it in pieces for later calls. */
    addr_t function = image_function_at(&module->layout, pc).start;
    if (prologue.arrival == ARRIVAL_JUMP && function != pc &&
        range_has(module->mapping.range, function) && !translated(t, version, function))
        obstacle =
            region_translate(t, module, version, function, (struct prologue){ARRIVAL_CALL, false});
    if (!obstacle && !translated(t, version, pc))
        obstacle = region_translate(t, module, version, pc, prologue);
    return obstacle;
}

static struct translation way_in(struct translator *t, struct entry *entry)
{
    addr_t address = entry_arrival(t, entry, ARRIVAL_JUMP);
    return (struct translation){address, address ? NULL : "cache_full"};
}

struct translation translator_resume(struct translator *t, enum version version, addr_t pc)
{
    const char *obstacle = translate(t, version, pc, (struct prologue){ARRIVAL_JUMP, false});
    if (obstacle)
        return (struct translation){.obstacle = obstacle};
    return way_in(t, translated(t, version, pc));
}

static void add_landing(struct translator *t, struct entry *entry, enum arrival arrival)
{
    struct region *region = entry->region;
    addr_t destination = arrival == ARRIVAL_CALL ? entry_arrival(t, entry, arrival) : entry->block;
    if (!destination || !arena_has_room(t, region->arena, BRIDGE_OPS))
        return;
    struct emitter e = emitter_for(t, region->arena, SECTION_HOT, region->version);
    addr_t landing = emit_address(&e);
    arch->emit_landing(&e, arrival, entry->pc, table_head(t, region->version, arrival, entry->pc));
    arch->emit_settle(&e, arrival == ARRIVAL_CALL ? arch->standard_layout : region->layout);
    arch->emit_goto(&e, destination);
    cache_publish(t->cache, region->arena);
    entry_list(t, entry, arrival, landing);
}

struct translation translator_serve_miss(struct translator *t, enum version version,
                                         enum arrival arrival, addr_t pc)
{
    /* If a link is waiting, it was probably that which missed, and no lookup needs to find it. */
    bool needs_listing = !entry_is_awaited(entry_find(t, version, pc), arrival);
    const char *obstacle = translate(t, version, pc, (struct prologue){arrival, needs_listing});
    if (obstacle)
        return (struct translation){.obstacle = obstacle};

    struct entry *entry = translated(t, version, pc);
    if (needs_listing && !entry_is_listed(t, entry, arrival))
        add_landing(t, entry, arrival);
    return way_in(t, entry);
}

bool translator_needs_purge(const struct translator *t)
{
    vec_each (module, &t->modules->list)
        if ((*module)->is_stale)
            return true;
    return t->is_full;
}

static void drop_stale_regions(struct translator *t)
{
    struct region *dropped = NULL;
    for (struct region **place = &t->regions, *region; (region = *place);) {
        if (!region->module->is_stale) {
            place = &region->next;
            continue;
        }
        *place = region->next;
        region->module = NULL;
        region->next = dropped;
        dropped = region;
    }
    for (; dropped; dropped = dropped->next) {
        for (struct entry *entry = dropped->entries, *next; entry; entry = next) {
            next = entry->next_in_region;
            entry_drop(t, entry);
            t->blocks--;
            t->dropped_blocks++;
        }
    }
}

static void start_afresh(struct translator *t)
{
    tables_empty_chains(t, 0, TABLE_ENTRIES);
    forget_all_code(t);
    for (size_t i = 0; i < t->cache->geometry.arena_count; i++) {
        t->cache->arenas[i] = t->empty_arenas[i];
        cache_publish(t->cache, &t->cache->arenas[i]);
    }
    t->is_full = false;
}

void translator_purge(struct translator *t)
{
    enum {
        TOLERABLE_WASTE = 2048
    };
    if (!t->is_full)
        drop_stale_regions(t);
    if (t->is_full || t->dropped_blocks > t->blocks + TOLERABLE_WASTE)
        start_afresh(t);
    for (size_t i = t->modules->list.count; i--;) {
        if (t->modules->list.items[i]->is_stale) {
            module_free(t->modules->list.items[i]);
            vec_remove(&t->modules->list, i);
        }
    }
    t->generation++;
}

uint32_t translator_generation(const struct translator *t)
{
    return t->generation;
}
