/* From a native address to a linked region. */
#include "translate/internal.h"
#include "translate/plan.h"

static uint64_t distance(addr_t a, addr_t b)
{
    return a > b ? a - b : b - a;
}

static uint8_t nearest_arena(const struct translator *t, addr_t pc)
{
    const struct runtime_geometry *geometry = &t->cache->geometry;
    size_t nearest = 0;
    for (size_t i = 1; i < geometry->arena_count; i++)
        if (distance(geometry->arenas[i], pc) < distance(geometry->arenas[nearest], pc))
            nearest = i;
    return (uint8_t)nearest;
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
    return entry_translated(lookup->translator, lookup->version, pc);
}

static void list_region(struct translator *t, struct module *module, enum version version,
                        addr_t start, enum arrival arrival)
{
    enum {
        ROOM_PER_INSN = 512 /* so that a segment takes several regions */
    };
    struct range function = image_function_at(&module->layout, start);
    struct lookup_context context = {t, version};
    struct region_request request = {
        .modules = t->modules,
        .module = module,
        .start = start,
        .bounds = region_bounds(module, function, start),
        .usual_insns = MIN(USUAL_REGION_INSNS, t->cache->geometry.segment_size / ROOM_PER_INSN),
        .is_translated = is_translated,
        .context = &context,
    };
    t->list.count = 0;
    if (arrival == ARRIVAL_CALL)
        vec_push(&t->list, (struct ir_op){.kind = IR_ENTER, .pc = start});
    discover(t->discovery, &request, &t->list);
    t->observer.on_region(t->observer.context, module, function.start, &t->list);
    addr_t target = stub_target(t, module, start);
    if (target && stub_expect(&t->list, target))
        vec_push(
            &t->list,
            (struct ir_op){.kind = IR_JUMP, .pc = target, .target = target, .number = NO_BLOCK});
    inline_callees(t, module, request.usual_insns);
    ir_start_with_entry(&t->list, &t->spare_list);
}

/* Returns where it went, or NULL. */
static struct segment *place(struct translator *t, const struct region *region,
                             struct prologue prologue)
{
    struct segment *segment = t->segments.open[region->arena];
    if (segment && assemble(t, region, segment, prologue))
        return segment;
    if (segment && !segment->sections[SECTION_HOT].point_count)
        return NULL;
    segment = segment_open(t, region->arena);
    return segment && assemble(t, region, segment, prologue) ? segment : NULL;
}

static void add_entries(struct translator *t, struct region *region)
{
    vec_each (op, &t->list) {
        if (op->kind != IR_BLOCK || op->is_copied)
            continue;
        struct entry *entry = entry_make(t, region->version, op->pc);
        entry->region = region;
        entry->block = t->assembly.blocks.items[op->number];
        entry->next_in_region = region->entries;
        region->entries = entry;
        t->blocks++;
    }
}

/* The region becomes reachable last, when all its own branches lead somewhere. */
static void link_region(struct translator *t, struct region *region, addr_t start,
                        struct prologue prologue)
{
    add_entries(t, region);
    struct entry *first = entry_find(t, region->version, start);
    first->arrivals[prologue.arrival] = t->assembly.arrival;
    vec_each (exit, &t->assembly.exits)
        link_add(t, region, exit);
    for (struct entry *entry = region->entries; entry; entry = entry->next_in_region)
        links_resolve(t, entry);
    if (prologue.landing)
        entry_list(t, first, prologue.arrival, t->assembly.landing);
}

const char *region_translate(struct translator *t, struct module *module, enum version version,
                             addr_t start, struct prologue prologue)
{
    const struct environment *environment = &t->cache->environment;
    list_region(t, module, version, start, prologue.arrival);
    struct region plan = {
        .module = module,
        .layout = plan_layout(&t->list, environment->tool, version),
        .version = version,
        .arena = nearest_arena(t, start),
    };
    t->must_start_over |= !passes_have_room(&t->counters, &t->list);
    if (t->must_start_over)
        return "cache_full";
    if (environment->tool == TOOL_EDGES && version == VERSION_RECORDING)
        cycles_rule_out(t, module);
    passes_run(environment, version, &t->list, &t->spare_list, &t->counters);
    struct segment *segment = place(t, &plan, prologue);
    if (!segment)
        return "cache_full";
    cache_publish(t->cache, segment);

    struct region **regions = &t->segments.regions[segment - t->cache->segments];
    plan.next = *regions;
    *regions = memcpy(pool_alloc(&t->region_pool, sizeof plan), &plan, sizeof plan);
    link_region(t, *regions, start, prologue);
    return NULL;
}
