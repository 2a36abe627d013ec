#include "translate/gates.h"

#include "arch/backend.h"
#include "base/map.h"
#include "translate/gate_pages.h"

#include <unistd.h>
#include <xxhash.h>

enum {
    /* So far from the code that no back end puts a constant at its end. */
    DRAFT_SIZE = 4 << 20,
    DRAFT_POINTS = 1 << 13,
    USUAL_GATE_SIZE = 256,
};

typedef VEC(struct gate *) gate_list;

struct gates {
    struct gate_pages pages;
    gate_list all;
    struct map by_key;
    gate_list planned; /* both in descending order of their sites */
    gate_list placed;
    size_t journalled; /* of all; the rest are the plan's */
    size_t pads_in_use;
    uint32_t point_count;

    uint8_t draft[DRAFT_SIZE];
    struct point points[DRAFT_POINTS];
    ir_list list;
};

struct gates *gates_new(struct cache *cache)
{
    struct gates *gates = NEW(struct gates);
    gates->pages.cache = cache;
    return gates;
}

static void drop_from(struct gates *gates, size_t first)
{
    for (; gates->all.count > first; gates->all.count--) {
        struct gate *gate = *vec_last(&gates->all);
        map_remove(&gates->by_key, gate->key);
        vec_free(&gate->code.statements);
        free(gate);
    }
}

void gates_free(struct gates *gates)
{
    if (!gates)
        return;
    drop_from(gates, 0);
    map_free(&gates->by_key);
    vec_free(&gates->all);
    vec_free(&gates->planned);
    vec_free(&gates->placed);
    vec_free(&gates->pages.list);
    vec_free(&gates->pages.pads);
    vec_free(&gates->list);
    free(gates);
}

static void overlay(const gate_list *list, bool is_patched, addr_t address, uint8_t *code,
                    size_t size)
{
    vec_each (gate, list) {
        const struct gate_record *record = &(*gate)->record;
        for (size_t i = 0; i < record->changed; i++)
            if (record->site + i - address < size)
                code[record->site + i - address] =
                    is_patched ? record->patched[i] : record->original[i];
    }
}

bool gates_read_original(const struct gates *gates, const struct process *process, addr_t address,
                         void *out, size_t size)
{
    bool is_read = process_read(process, address, out, size);
    if (is_read && gates)
        overlay(&gates->placed, false, address, out, size);
    return is_read;
}

static struct emitter drafting(struct gates *gates, struct section *section, addr_t address)
{
    const struct cache *cache = gates->pages.cache;
    const addr_t *arenas = cache->geometry.arenas;
    struct layout standard = standard_layout_of_gates();
    size_t arena = 0;
    for (size_t i = 1; i < cache->geometry.arena_count; i++)
        if (llabs((int64_t)(arenas[i] - address)) < llabs((int64_t)(arenas[arena] - address)))
            arena = i;
    *section = (struct section){gates->draft, address, .limit = DRAFT_SIZE, .points = gates->points,
                                .point_limit = DRAFT_POINTS};
    return (struct emitter){.section = section,
                            .environment = &cache->environment,
                            .routines = &cache->routines[arena],
                            .is_gate = true,
                            .standard = standard,
                            .base = standard.base};
}

static bool keep_draft(struct gates *gates, const struct section *draft, struct gate_record *record)
{
    struct point *points =
        (struct point *)(cache_tools_piece(gates->pages.cache) + TOOLS_GATE_POINTS);
    if (draft->point_count > MAX_GATE_POINTS - gates->point_count)
        return false;
    record->code = (struct range){draft->address, draft->address + draft->offset};
    record->first_point = gates->point_count;
    record->point_count = draft->point_count;
    memcpy(points + record->first_point, draft->points, draft->point_count * sizeof *points);
    gates->point_count += draft->point_count;
    gate_pages_write(&gates->pages, draft->address, (struct bytes){draft->memory, draft->offset});
    return true;
}

/* Its size depends on where it is, so it may take a second try. */
static bool write_gate(struct gates *gates, const struct gate_source *source,
                       const struct insn *insn, struct gate *gate)
{
    enum {
        MOST_STATEMENTS = 32
    };
    gates->list.count = 0;
    source->weave(source->context, insn, &gates->list);
    if (gates->list.count > MOST_STATEMENTS)
        return false;
    for (size_t size = USUAL_GATE_SIZE;;) {
        struct gate_page *page = gate_pages_find(&gates->pages, source->maps, insn->pc, size);
        struct section draft;
        if (!page)
            return false;
        struct emitter e = drafting(gates, &draft, page->address + page->used);
        if (!emit_gate(&e, &gates->pages.cache->geometry, &gates->list, insn, &gate->code))
            return false;
        size = align_up(draft.offset, 16);
        if (page->used + size > (size_t)getpagesize())
            continue;
        page->used += (uint32_t)size;
        return keep_draft(gates, &draft, &gate->record);
    }
}

static bool write_patch(struct gates *gates, const struct maps *maps, const struct insn *insn,
                        struct bytes code, addr_t next_way_in, struct gate *gate)
{
    struct gate_record *record = &gate->record;
    struct patch_form forms[PATCH_FORMS];
    size_t count = cpu_patch_forms(insn, code, next_way_in, forms);
    for (const struct patch_form *form = forms; form < forms + count; form++) {
        bool is_direct = range_has(form->destinations, gate->code.entry);
        if (!is_direct)
            record->pad = gate_pages_find_pad(&gates->pages, maps, insn->pc, form->destinations);
        if (!is_direct && !record->pad)
            continue;
        record->size = form->size;
        record->changed = form->changed;
        memcpy(record->original, code.data, form->size);
        cpu_encode_patch(form, insn->pc, is_direct ? gate->code.entry : record->pad,
                         record->patched);
        return true;
    }
    return false;
}

static size_t read_site(const struct gates *gates, const struct process *process, addr_t pc,
                        uint8_t code[PATCH_CONTEXT])
{
    size_t in_page = MIN((size_t)PATCH_CONTEXT, KIB(4) - pc % KIB(4));
    if (gates_read_original(gates, process, pc, code, PATCH_CONTEXT))
        return PATCH_CONTEXT;
    return gates_read_original(gates, process, pc, code, in_page) ? in_page : 0;
}

/* A patch's operand may be the first bytes of the next patch, so those are planned first. */
static struct gate *plan_site(struct gates *gates, const struct gate_source *source,
                              struct gate_wish wish)
{
    struct {
        struct gate_wish wish;
        uint8_t code[PATCH_CONTEXT];
        uint64_t has_self_pointers;
    } site = {wish, {0}, gates->pages.cache->environment.has_self_pointers};
    struct bytes code = {site.code, read_site(gates, source->process, wish.pc, site.code)};
    overlay(&gates->planned, true, wish.pc, site.code, MIN(code.size, sizeof(uint64_t)));
    uint64_t key = XXH3_64bits(&site, sizeof site);
    struct gate *gate = map_get_pointer(&gates->by_key, key);
    if (gate || gates->all.count == MAX_GATES)
        return gate;

    struct insn insn;
    arch->isa->decode(code, wish.pc, &insn);
    gate = NEW(struct gate);
    *gate = (struct gate){
        .record.site = wish.pc, .key = key, .reads_self_pointer = site.has_self_pointers};
    vec_push(&gates->all, gate);
    map_set_pointer(&gates->by_key, key, gate);
    return insn.size && write_gate(gates, source, &insn, gate) &&
                   write_patch(gates, source->maps, &insn, code, wish.next_way_in, gate)
               ? gate
               : NULL;
}

static int descending(const void *a, const void *b)
{
    return ORDER(((const struct gate_wish *)b)->pc, ((const struct gate_wish *)a)->pc);
}

addr_t gates_plan(struct gates *gates, const struct gate_source *source, gate_wishes *wishes)
{
    gates->planned.count = 0;
    vec_sort(wishes, descending);
    vec_each (wish, wishes) {
        struct gate *gate = plan_site(gates, source, *wish);
        if (!gate) {
            gates_give_up_plan(gates);
            return wish->pc;
        }
        vec_push(&gates->planned, gate);
    }
    return 0;
}

bool gates_need_pages(const struct gates *gates)
{
    return gates->pages.mapped < gates->pages.list.count;
}

struct error *gates_map_pages(struct gates *gates, struct injection *injection)
{
    return gate_pages_map(&gates->pages, injection);
}

struct error *gates_unmap_pages(struct gates *gates, struct injection *injection)
{
    return gate_pages_unmap(&gates->pages, injection);
}

void gates_give_up_plan(struct gates *gates)
{
    drop_from(gates, gates->journalled);
    gates->planned.count = 0;
    gates->pages.list.count = gates->pages.mapped;
    gates->pages.pads.count = gates->pads_in_use;
}

static bool site_has(const struct process *process, const struct gate_record *record,
                     const uint8_t *bytes)
{
    uint8_t now[sizeof record->patched];
    return record->size <= sizeof now && record->changed <= record->size &&
           process_read(process, record->site, now, record->size) &&
           !memcmp(now, bytes, record->size);
}

/* The module may be gone, and another in its place. */
static void undo(const struct process *process, const struct gate_record *record)
{
    if (record->changed && site_has(process, record, record->patched))
        process_write(process, record->site, record->original, record->changed);
}

static bool place(struct gates *gates, const struct process *process, const struct gate *gate)
{
    const struct gate_record *record = &gate->record;
    if (!site_has(process, record, record->original))
        return site_has(process, record, record->patched);
    if (record->pad) {
        struct section draft;
        struct emitter e = drafting(gates, &draft, record->pad);
        cpu_goto(&e, gate->code.entry);
        gate_pages_write(&gates->pages, record->pad, (struct bytes){draft.memory, draft.offset});
    }
    return process_write(process, record->site, record->patched, record->changed);
}

static void write_journal(struct gates *gates)
{
    struct cache *cache = gates->pages.cache;
    struct gate_record *journal = (struct gate_record *)(cache_tools_piece(cache) + TOOLS_GATES);
    for (; gates->journalled < gates->all.count; gates->journalled++)
        journal[gates->journalled] = gates->all.items[gates->journalled]->record;
    cache->config->gate_count = (uint32_t)gates->journalled;
    gates->pads_in_use = gates->pages.pads.count;
}

/* Spares the first hit most of its page faults. */
static void touch_pages(const struct gates *gates, const struct process *process)
{
    const struct runtime_geometry *geometry = &gates->pages.cache->geometry;
    const addr_t places[] = {geometry->code, geometry->code + CODE_RUNTIME_OFFSET, geometry->shared,
                             geometry->tools + TOOLS_RESPONSES, geometry->tools + TOOLS_IMAGES};
    uint8_t byte;
    for (size_t i = 0; i < COUNT_OF(places); i++)
        process_read(process, places[i], &byte, sizeof byte);
    for (size_t i = 0; i < geometry->arena_count; i++)
        process_read(process, gates->pages.cache->routines[i].handler_in_gate, &byte, sizeof byte);
    for (size_t i = gates->journalled; i < gates->all.count; i++)
        process_read(process, gates->all.items[i]->record.code.start, &byte, sizeof byte);
}

/* A patch goes before one that it borrows bytes from, and comes after it. So the code is sound
 * after each write, should perch die there. */
addr_t gates_apply(struct gates *gates, const struct process *process)
{
    struct map staying = {0};
    addr_t unfit = 0;
    if (gates->journalled < gates->all.count)
        touch_pages(gates, process);
    write_journal(gates);
    vec_each (gate, &gates->planned)
        map_set(&staying, (*gate)->key, true);
    for (size_t i = gates->placed.count; i--;)
        if (!map_get(&staying, gates->placed.items[i]->key))
            undo(process, &gates->placed.items[i]->record);
    map_free(&staying);
    gates->placed.count = 0;
    vec_each (gate, &gates->planned) {
        if (!place(gates, process, *gate))
            unfit = (*gate)->record.site;
        vec_push(&gates->placed, *gate);
    }
    return unfit;
}

void gates_withdraw(struct gates *gates, const struct process *process)
{
    gates_give_up_plan(gates);
    gates_apply(gates, process);
}

bool gates_drop_missing(struct gates *gates, const struct process *process)
{
    size_t before = gates->placed.count;
    gates->placed.count = 0;
    for (size_t i = 0; i < before; i++) {
        struct gate *gate = gates->placed.items[i];
        if (site_has(process, &gate->record, gate->record.patched))
            gates->placed.items[gates->placed.count++] = gate;
    }
    return gates->placed.count != before;
}

const struct gate *gates_find(const struct gates *gates, addr_t address)
{
    for (size_t i = gates->journalled; i--;)
        if (range_has(gates->all.items[i]->record.code, address))
            return gates->all.items[i];
    return NULL;
}

static int ascending(const void *a, const void *b)
{
    return ORDER(((const struct gate_record *)a)->site, ((const struct gate_record *)b)->site);
}

void gates_undo_journal(const struct process *process, const struct runtime_config *config)
{
    size_t count = MIN(config->gate_count, (uint32_t)MAX_GATES);
    AUTO(mem_drop) struct gate_record *journal = mem_zeroed(count + 1, sizeof *journal);
    if (!process_read(process, config->geometry.tools + TOOLS_GATES, journal,
                      count * sizeof *journal))
        return;
    qsort(journal, count, sizeof *journal, ascending);
    for (size_t i = 0; i < count; i++)
        undo(process, &journal[i]);
}
