#include "translate/internal.h"

struct translator *translator_new(struct cache *cache, struct modules *modules, enum tool tool,
                                  struct translation_observer observer)
{
    const struct runtime_geometry *geometry = &cache->geometry;
    struct translator *t = NEW(struct translator);
    t->cache = cache;
    t->modules = modules;
    t->observer = observer;
    t->chain_epochs = mem_zeroed(TABLE_ENTRIES, sizeof *t->chain_epochs);
    t->discovery = NEW(struct discovery);
    t->spare_discovery = NEW(struct discovery);
    segments_free_all(t);

    cache->environment.tool = tool;
    for (size_t i = 0; i < geometry->arena_count; i++) {
        struct segment *segment = cache_open_segment(cache, geometry->segment_count + i, i);
        struct emitter e = emitter_for(t, segment, i, VERSION_RECORDING);
        emit_routines(&e, &cache->routines[i]);
        cache_publish(cache, segment);
    }
    cache->config->routines = cache->routines[0].runtime;
    return t;
}

void translator_use_huge_pages(struct translator *t)
{
    t->wants_huge_pages = geometry_arena_size(&t->cache->geometry) >= (uint64_t)16 * HUGE_PAGE_SIZE;
}

void translator_set_bursts(struct translator *t, bool bursts)
{
    if (t->cache->environment.bursts == bursts)
        return;
    t->cache->environment.bursts = bursts;
    t->must_start_over |= t->blocks;
    t->expected.count = 0;
    t->chains_ready = 0;
}

bool translator_prepare(struct translator *t)
{
    enum {
        CHAINS_AT_ONCE = TABLE_ENTRIES / 16
    };
    if (t->chains_ready == TABLE_ENTRIES)
        return false;
    if (t->wants_huge_pages && !t->chains_ready)
        cache_use_huge_pages(t->cache, NULL);
    tables_empty_chains(t, t->chains_ready, CHAINS_AT_ONCE);
    t->chains_ready += CHAINS_AT_ONCE;
    return true;
}

static void forget_all_code(struct translator *t)
{
    for (size_t i = 0; i < MAX_SEGMENTS; i++)
        for (struct region *region = t->segments.regions[i]; region; region = region->next)
            footprint_free(region);
    entries_free_all(t);
    pool_free(&t->link_pool);
    pool_free(&t->region_pool);
    t->blocks = t->stale_blocks = 0;
    vec_free(&t->counters.direct);
    t->counters.pair_sites = 0;
}

/* What has been worked out about it. */
static void forget_native_code(struct translator *t)
{
    inline_forget_callees(t);
    map_free(&t->dead_ends);
}

void translator_free(struct translator *t)
{
    if (!t)
        return;
    forget_all_code(t);
    discovery_free(t->discovery);
    discovery_free(t->spare_discovery);
    forget_native_code(t);
    assembly_free(&t->assembly);
    for (size_t i = 0; i < MAX_SEGMENTS; i++)
        for (enum section_kind kind = 0; kind < SECTIONS; kind++)
            vec_free(&t->marks[i][kind]);
    map_free(&t->remainders);
    vec_free(&t->expected);
    vec_free(&t->generated.promises);
    vec_free(&t->generated.queue);
    vec_free(&t->generated.unmapped);
    map_free(&t->hot_blocks);
    vec_free(&t->list);
    vec_free(&t->spare_list);
    vec_free(&t->stores);
    free(t->chain_epochs);
    free(t);
}

struct module *translator_module_at(struct translator *t, addr_t pc)
{
    struct module *module = modules_ready_at(t->modules, pc);
    if (module && !module->id)
        t->observer.on_module(t->observer.context, module);
    return module;
}

static bool runs_only_natively(const struct translator *t, struct module *module, addr_t pc)
{
    struct insn insn;
    module_decode(t->modules, module, pc, &insn);
    return insn.role == INSN_NATIVE;
}

/* An instruction may go on into another mapping, and then no module but a sparse one has it. */
static struct module *module_for(struct translator *t, addr_t pc, const char **obstacle)
{
    struct module *module = modules_at(t->modules, pc, obstacle);
    if (module && module->is_generated)
        *obstacle = generated_prepare(t, module, pc);
    if (module && !*obstacle && !module->is_sparse &&
        module->mapping.range.end - pc < MAX_INSN_SIZE && !rseq_section_at(&module->rseq, pc) &&
        runs_only_natively(t, module, pc)) {
        module = modules_sparse_at(t->modules, pc);
        *obstacle = module ? generated_prepare(t, module, pc) : "no_memory";
    }
    return *obstacle ? NULL : module;
}

static const char *make_block(struct translator *t, enum version version, addr_t key,
                              struct prologue prologue)
{
    addr_t pc = t->cache->environment.has_tools ? copy_pc(key) : key;
    const char *obstacle = NULL;
    struct module *module = module_for(t, pc, &obstacle);
    if (!module)
        return obstacle;
    if (runs_only_natively(t, module, pc))
        return rseq_section_at(&module->rseq, pc) ? "rseq" : "instruction";
    struct entry *entry = entry_translated(t, version, key);
    if (entry && !entry->region->is_suspended)
        return NULL;
    if (entry)
        region_drop(t, entry->region);
    if (!module->id)
        t->observer.on_module(t->observer.context, module);
    if (key != pc)
        return region_translate_copy(t, module, version, key);

    /* Coming into the middle of a function must not leave it in pieces for later calls. */
    addr_t function = image_function_at(&module->layout, pc).start;
    if (prologue.arrival == ARRIVAL_JUMP && function != pc && !module->is_generated &&
        !translator_is_observing(t, version) && range_has(module->mapping.range, function) &&
        !entry_translated(t, version, function))
        obstacle =
            region_translate(t, module, version, function, (struct prologue){ARRIVAL_CALL, false});
    if (!obstacle && !entry_translated(t, version, pc))
        obstacle = region_translate(t, module, version, pc, prologue);
    return obstacle;
}

struct entry *translate(struct translator *t, enum version version, addr_t pc,
                        struct prologue prologue, const char **obstacle)
{
    *obstacle = make_block(t, version, pc, prologue);
    if (*obstacle)
        return NULL;
    struct entry *entry = entry_translated(t, version, pc);
    if (prologue.landing && !entry_is_listed(t, entry, prologue.arrival))
        entry_add_landing(t, entry, prologue.arrival);
    return entry;
}

static struct translation way_in(struct translator *t, struct entry *entry, const char *obstacle)
{
    addr_t address = entry ? entry_arrival(t, entry, ARRIVAL_JUMP) : 0;
    return (struct translation){address, entry && !address ? "cache_full" : obstacle};
}

struct translation translator_resume(struct translator *t, enum version version, addr_t pc)
{
    const char *obstacle;
    struct entry *entry =
        translate(t, version, pc, (struct prologue){ARRIVAL_JUMP, false}, &obstacle);
    return way_in(t, entry, obstacle);
}

struct translation translator_serve_miss(struct translator *t, struct expectation *miss)
{
    /* If a link is waiting, it was probably that which missed, and no lookup needs to find it. */
    miss->is_indirect =
        !miss->is_stale && !entry_is_awaited(entry_find(t, miss->version, miss->pc), miss->arrival);
    const char *obstacle;
    struct entry *entry = translate(t, miss->version, miss->pc,
                                    (struct prologue){miss->arrival, miss->is_indirect}, &obstacle);
    if (entry && !copy_of(miss->pc) && !translator_is_observing(t, miss->version))
        look_ahead(t, entry->region, miss->foresight);
    return way_in(t, entry, obstacle);
}

static bool has_stale_module(const struct translator *t)
{
    vec_each (module, &t->modules->list)
        if ((*module)->is_stale)
            return true;
    return false;
}

static int compare_addresses(const void *a, const void *b)
{
    return ORDER(*(const addr_t *)a, *(const addr_t *)b);
}

void translator_forget(struct translator *t, addr_t *addresses, size_t count)
{
    t->must_start_over |= !addresses && t->blocks;
    if (!addresses)
        return;
    qsort(addresses, count, sizeof *addresses, compare_addresses);
    segments_forget(t, addresses, count);
}

bool translator_needs_purge(const struct translator *t)
{
    return t->is_full || t->must_start_over || t->has_forgotten || has_stale_module(t);
}

static void start_over(struct translator *t)
{
    tables_empty_chains(t, 0, TABLE_ENTRIES);
    forget_all_code(t);
    segments_free_all(t);
    t->is_full = t->must_start_over = false;
    t->cache->config->screens = t->cache->environment.screens;
}

static void free_stale_modules(struct translator *t)
{
    for (size_t i = t->modules->list.count; i--;) {
        if (t->modules->list.items[i]->is_stale) {
            generated_forget_module(t, t->modules->list.items[i]);
            module_free(t->modules->list.items[i]);
            vec_remove(&t->modules->list, i);
        }
    }
}

void translator_purge(struct translator *t)
{
    enum {
        TOLERABLE_WASTE = 2048
    };
    if (t->is_full)
        translator_evict(t);
    translator_end_eviction(t);
    if (!t->must_start_over && (t->has_forgotten || has_stale_module(t)))
        segments_drop_stale_regions(t);
    t->has_forgotten = false;
    if (t->must_start_over || t->stale_blocks > t->blocks + TOLERABLE_WASTE)
        start_over(t);
    forget_native_code(t);
    free_stale_modules(t);
    t->expected.count = 0;
    t->generation++;
    t->epoch++;
}

uint32_t translator_generation(const struct translator *t)
{
    return t->generation;
}

uint32_t translator_epoch(const struct translator *t)
{
    return t->epoch;
}

const struct counters *translator_counters(const struct translator *t)
{
    return &t->counters;
}
