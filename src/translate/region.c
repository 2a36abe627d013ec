/* From a native address to a linked region. */
#include "translate/internal.h"
#include "translate/passes.h"
#include "translate/plan.h"

struct emitter emitter_for(const struct translator *t, struct arena *arena, enum section_kind kind,
                           enum version version)
{
    return (struct emitter){
        .section = &arena->sections[kind],
        .cold = &arena->sections[SECTION_COLD],
        .environment = &t->cache->environment,
        .routines = &arena->routines,
        .version = version,
        .layout = arch->standard_layout,
    };
}

bool arena_has_room(struct translator *t, const struct arena *arena, size_t ops)
{
    for (const struct section *s = arena->sections; s < arena->sections + SECTIONS; s++)
        if (s->limit - s->offset < ops * MAX_OP_BYTES ||
            s->point_limit - s->point_count < ops * MAX_OP_POINTS)
            t->is_full = true;
    return !t->is_full;
}

static uint64_t distance(addr_t a, addr_t b)
{
    return a > b ? a - b : b - a;
}

static struct arena *nearest_arena(const struct translator *t, addr_t pc)
{
    const struct runtime_geometry *geometry = &t->cache->geometry;
    size_t nearest = 0;
    for (size_t i = 1; i < geometry->arena_count; i++)
        if (distance(geometry->arenas[i], pc) < distance(geometry->arenas[nearest], pc))
            nearest = i;
    return &t->cache->arenas[nearest];
}

static struct range around(addr_t pc, uint64_t before, uint64_t after, struct range within)
{
    return (struct range){pc - MIN(before, pc - within.start), pc + MIN(after, within.end - pc)};
}

/* With no unwind table, a jump that goes far is taken to leave the function. */
static struct range region_bounds(const struct module *module, struct range function, addr_t pc)
{
    struct range bounds = around(pc, KIB(2), KIB(8), module->mapping.range);
    if (!function.start)
        return bounds;
    bounds = around(pc, MAX_REGION_SPAN / 2, MAX_REGION_SPAN / 2, module->mapping.range);
    return (struct range){MAX(bounds.start, function.start), MIN(bounds.end, function.end)};
}

struct lookup_context {
    const struct translator *translator;
    enum version version;
};

static bool is_translated(const void *context, addr_t pc)
{
    const struct lookup_context *lookup = context;
    const struct entry *entry = entry_find(lookup->translator, lookup->version, pc);
    return entry && entry->region;
}

static void list_region(struct translator *t, struct module *module, enum version version,
                        addr_t start, enum arrival arrival)
{
    struct range function = image_function_at(&module->layout, start);
    struct lookup_context context = {t, version};
    struct region_request request = {
        .modules = t->modules,
        .module = module,
        .start = start,
        .bounds = region_bounds(module, function, start),
        .is_translated = is_translated,
        .context = &context,
    };
    t->list.count = 0;
    if (arrival == ARRIVAL_CALL)
        vec_push(&t->list, (struct ir_op){.kind = IR_ENTER, .pc = start});
    vec_push(&t->list, (struct ir_op){.kind = IR_JUMP, .pc = start, .target = start});
    discover(t->discovery, &request, &t->list);
    t->observer.on_region(t->observer.context, module, function.start, &t->list);
}

static void start_block(struct translator *t, struct region *region, struct emitter *e, addr_t pc)
{
    struct entry *entry = entry_make(t, region->version, pc);
    t->blocks++;
    entry->region = region;
    entry->block = emit_address(e);
    entry->next_in_region = region->entries;
    region->entries = entry;
    emit_assume(e, region->layout, pc);
}

static void emit_direct(struct translator *t, const struct region *region, struct emitter *e,
                        const struct ir_op *op)
{
    struct entry *target = entry_make(t, region->version, op->target);
    bool is_call = op->kind == IR_CALL;
    addr_t known = !is_call && target->region == region ? target->block : 0;
    struct pending_site site = {
        .site = arch->emit_op(e, op, known),
        .target = target,
        .layout = is_call ? arch->standard_layout : region->layout,
        .arrival = is_call ? ARRIVAL_CALL : ARRIVAL_JUMP,
    };
    if (site.site)
        vec_push(&t->sites, site);
}

static void emit_list(struct translator *t, struct region *region, struct emitter *e)
{
    const struct ir_op *end = t->list.items + t->list.count;
    vec_each (op, &t->list) {
        bool falls_through = op->kind == IR_JUMP && op + 1 < end && op[1].pc == op->target;
        if (op->kind == IR_BLOCK)
            start_block(t, region, e, op->pc);
        else if (falls_through)
            arch->emit_settle(e, region->layout);
        else if (op->kind == IR_BRANCH || op->kind == IR_JUMP || op->kind == IR_CALL)
            emit_direct(t, region, e, op);
        else
            arch->emit_op(e, op, 0);
    }
}

/* The region becomes reachable last, when all its own branches lead somewhere. */
static void link_region(struct translator *t, struct region *region, const struct emitter *e)
{
    vec_each (site, &t->sites) {
        if (site->arrival == ARRIVAL_JUMP && site->target->region == region)
            arch->link(emit_memory(e, site->site), site->site, site->target->block);
    }
    vec_each (site, &t->sites) {
        if (site->arrival == ARRIVAL_CALL || site->target->region != region)
            link_add(t, region, site);
    }
    cache_publish(t->cache, region->arena);
    for (struct entry *entry = region->entries; entry; entry = entry->next_in_region)
        links_resolve(t, entry);
}

const char *region_translate(struct translator *t, struct module *module, enum version version,
                             addr_t start, struct prologue prologue)
{
    struct arena *arena = nearest_arena(t, start);
    list_region(t, module, version, start, prologue.arrival);
    struct layout layout = plan_layout(&t->list);
    passes_run(version, t->cache->environment.bursts, &t->list, &t->spare_list);
    if (!arena_has_room(t, arena, t->list.count + 2 * BRIDGE_OPS))
        return "cache_full";

    struct region *region = pool_alloc(&t->pool, sizeof *region);
    *region = (struct region){t->regions, module, arena, NULL, layout, version};
    t->regions = region;
    t->sites.count = 0;

    struct emitter e = emitter_for(t, arena, SECTION_HOT, version);
    struct entry *entry = entry_make(t, version, start);
    e.layout = layout;
    arch->assume_arrival(&e, prologue.arrival, arch->standard_layout, start);
    arch->emit_alignment(&e);
    addr_t landing = emit_address(&e);
    if (prologue.landing) {
        arch->emit_landing(&e, prologue.arrival, start,
                           table_head(t, version, prologue.arrival, start));
        arch->emit_settle(&e, arch->standard_layout);
    }
    entry->arrivals[prologue.arrival] = emit_address(&e);
    emit_list(t, region, &e);

    link_region(t, region, &e);
    if (prologue.landing)
        entry_list(t, entry, prologue.arrival, landing);
    return NULL;
}
