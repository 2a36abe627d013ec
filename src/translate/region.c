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
    addr_t start;
};

static bool is_translated(const void *context, addr_t pc)
{
    const struct lookup_context *lookup = context;
    bool is_kept_for_plan = lookup->version == VERSION_RECORDING && pc != lookup->start &&
                            map_get(&lookup->translator->hot_blocks, pc);
    return is_kept_for_plan || entry_translated(lookup->translator, lookup->version, pc);
}

static bool is_plain(const struct translator *t, enum version version)
{
    const struct environment *environment = &t->cache->environment;
    return !environment->has_tools || (environment->is_paced && version == VERSION_RECORDING);
}

static struct region_request request_for(const struct translator *t, struct module *module,
                                         addr_t start, bool has_tools)
{
    enum {
        ROOM_PER_INSN = 512, /* so that a segment takes several regions */
        ROOM_WITH_TOOLS = 8 * ROOM_PER_INSN,
    };
    const struct code_page *page = module_find_page(module, start);
    return (struct region_request){
        .modules = t->modules,
        .module = module,
        .start = start,
        .bounds = region_bounds(module, image_function_at(&module->layout, start), start),
        .usual_insns = MIN(USUAL_REGION_INSNS, t->cache->geometry.segment_size /
                                                   (has_tools ? ROOM_WITH_TOOLS : ROOM_PER_INSN)),
        .wants_whole_blocks = has_tools,
        .stops_at_calls = page && !code_page_is_guarded(page), /* they are what gets patched */
    };
}

static void show_region(struct translator *t, struct module *module, addr_t start)
{
    t->observer.on_region(t->observer.context, module,
                          image_function_at(&module->layout, start).start, &t->list);
}

static void weave(struct translator *t, const struct module *module, enum version version,
                  unsigned copy)
{
    ir_list bare = t->list;
    t->list = t->spare_list;
    t->list.count = 0;
    t->observer.weave(t->observer.context, module, version, copy, &bare, &t->list);
    t->spare_list = bare;
}

/* Tools see each instruction where it is, so with them no callee is copied. */
static void list_region(struct translator *t, struct module *module, enum version version,
                        addr_t start, enum arrival arrival)
{
    struct lookup_context context = {t, version, start};
    struct region_request request = request_for(t, module, start, !is_plain(t, version));
    if (translator_is_observing(t, version))
        request.usual_insns = MIN(request.usual_insns, (size_t)OBSERVED_REGION_INSNS);
    request.is_translated = is_translated;
    request.context = &context;
    t->list.count = 0;
    if (arrival == ARRIVAL_CALL)
        vec_push(&t->list, (struct ir_op){.kind = IR_ENTER, .pc = start});
    discover(t->discovery, &request, &t->list);
    show_region(t, module, start);
    addr_t target = stub_target(t, module, start);
    if (target && stub_expect(&t->list, target))
        vec_push(
            &t->list,
            (struct ir_op){.kind = IR_JUMP, .pc = target, .target = target, .number = NO_BLOCK});
    if (!request.wants_whole_blocks && !module->is_generated)
        inline_callees(t, module, request.usual_insns);
    ir_start_with_entry(&t->list, &t->spare_list);
    if (request.wants_whole_blocks)
        weave(t, module, version, 0);
}

static bool list_plan(struct translator *t, enum version version, addr_t start,
                      enum arrival arrival)
{
    enum {
        ROOM_PER_INSN = 1024
    };
    struct planning planning = {start, t->cache->geometry.segment_size / ROOM_PER_INSN, t};
    t->list.count = 0;
    if (arrival == ARRIVAL_CALL)
        vec_push(&t->list, (struct ir_op){.kind = IR_ENTER, .pc = start});
    return t->cache->environment.is_paced && version == VERSION_RECORDING &&
           t->observer.plan(t->observer.context, &planning, &t->list);
}

static bool is_another(const void *start, addr_t pc)
{
    return pc != *(const addr_t *)start;
}

static void list_block(struct translator *t, struct module *module, addr_t start)
{
    struct region_request request = request_for(t, module, start, true);
    request.is_translated = is_another;
    request.context = &start;
    t->list.count = 0;
    discover(t->discovery, &request, &t->list);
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

static struct range span_of(const ir_list *list)
{
    struct range span = {UINT64_MAX, 0};
    vec_each (op, list)
        if (op->insn)
            span = (struct range){MIN(span.start, op->pc), MAX(span.end, insn_end(op->insn))};
    return span;
}

/* From the translator's list. NULL if the cache is full, or the code is changing. */
static struct region *build(struct translator *t, struct module *module, enum version version,
                            struct prologue prologue)
{
    const struct environment *environment = &t->cache->environment;
    if (module->is_generated)
        checks_insert(t, module);
    if (environment->screens)
        stores_screen(t, module);
    bool needs_scratch =
        environment->shadow_tables && arch->emit_quickly && version == VERSION_RECORDING;
    struct region plan = {
        .module = module,
        .span = environment->has_tools ? span_of(&t->list) : (struct range){0},
        .layout = needs_scratch ? standard_layout_of(environment->tool, version)
                                : plan_layout(&t->list, environment->tool, version),
        .version = version,
        .arena = nearest_arena(t, t->list.items[0].pc),
    };
    t->must_start_over |= !passes_have_room(&t->counters, &t->list) && !environment->has_tools;
    if (t->must_start_over)
        return NULL;
    if (environment->tool == TOOL_EDGES && version == VERSION_RECORDING && !module->is_generated)
        cycles_rule_out(t, module);
    passes_run(environment, version, &t->list, &t->spare_list, &t->counters);
    struct segment *segment = place(t, &plan, prologue);
    if (!segment)
        return NULL;
    cache_publish(t->cache, segment);

    ptrdiff_t index = segment - t->cache->segments;
    for (enum section_kind kind = 0; kind < SECTIONS; kind++)
        vec_each (mark, &t->assembly.marks[kind])
            vec_push(&t->marks[index][kind], *mark);
    plan.next = t->segments.regions[index];
    struct region *region = memcpy(pool_alloc(&t->region_pool, sizeof plan), &plan, sizeof plan);
    t->segments.regions[index] = region;
    return !module->is_generated || generated_admit(t, region) ? region : NULL;
}

static const char *obstacle_to_building(const struct translator *t)
{
    return generated_needs_halt(t) ? "changing_code" : "cache_full";
}

const char *region_translate(struct translator *t, struct module *module, enum version version,
                             addr_t start, struct prologue prologue)
{
    bool is_planned = list_plan(t, version, start, prologue.arrival);
    if (!is_planned)
        list_region(t, module, version, start, prologue.arrival);
    struct region *region = build(t, module, version, prologue);
    if (!region)
        return obstacle_to_building(t);
    region->is_planned = is_planned;
    link_region(t, region, start, prologue);
    return NULL;
}

/* Its own label is the key, and its branch does not lead there. */
const char *region_translate_copy(struct translator *t, struct module *module, enum version version,
                                  addr_t key)
{
    const struct prologue prologue = {ARRIVAL_JUMP, true};
    list_block(t, module, copy_pc(key));
    weave(t, module, version, copy_of(key));
    foothold_stand_apart(&t->list, key);
    struct region *region = build(t, module, version, prologue);
    if (!region)
        return obstacle_to_building(t);
    link_region(t, region, key, prologue);
    return NULL;
}

/* A path begins where a block does, so the trace hears of one that starts there. */
addr_t region_translate_remainder(struct translator *t, struct module *module, enum version version,
                                  struct foothold foothold)
{
    list_block(t, module, foothold.pc);
    show_region(t, module, foothold.pc);
    list_block(t, module, copy_pc(foothold.block));
    weave(t, module, version, copy_of(foothold.block));
    if (!foothold_cut(&t->list, foothold))
        return 0;
    t->assembly.foothold = foothold;
    struct region *region = build(t, module, version, (struct prologue){ARRIVAL_JUMP, false});
    t->assembly.foothold = (struct foothold){0};
    if (!region)
        return 0;
    vec_each (exit, &t->assembly.exits)
        link_add(t, region, exit);
    return t->assembly.arrival;
}
