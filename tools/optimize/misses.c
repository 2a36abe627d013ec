/* Only these are worth a search for streams: a small model of a cache drops most other loads. */
#include "optimize.h"

enum {
    LINE = 64,
    LINES = 1 << 14,
};

struct misses misses;

static perch_addr lines[LINES];

const struct perch_value *load_address(struct perch_insn *insn)
{
    const struct perch_access *access = perch_insn_access(insn, 0);
    return access && access->reads && access->anchor == PERCH_FROM_POINTER ? access->address : NULL;
}

struct load_site *misses_site_at(perch_addr pc)
{
    uint64_t number = map_get(&misses.by_pc, pc);
    return number ? &misses.sites.items[number - 1] : NULL;
}

void misses_observe(struct perch_insn *insn)
{
    const struct perch_value *address = load_address(insn);
    perch_addr pc = perch_insn_address(insn);
    if (!address)
        return;
    if (!map_get(&misses.by_pc, pc)) {
        vec_push(&misses.sites, (struct load_site){.pc = pc});
        map_set(&misses.by_pc, pc, misses.sites.count);
    }
    perch_record(
        insn, RECORD_LOAD, 2,
        (const struct perch_value *[]){perch_constant(map_get(&misses.by_pc, pc) - 1), address});
}

void misses_take(uint64_t number, perch_addr address)
{
    if (number >= misses.sites.count)
        return;
    struct load_site *site = &misses.sites.items[number];
    perch_addr *line = &lines[address / LINE % LINES];
    uint64_t stride = address - site->last;
    bool is_foreseen = stride == site->stride || stride + (uint64_t)2 * LINE <= (uint64_t)4 * LINE;
    site->runs++;
    site->last = address;
    site->stride = stride;
    bool counts =
        misses.is_collecting ? site->is_collected : *line != address / LINE && !is_foreseen;
    site->misses += counts;
    misses.count += counts;
    if (site->is_collected)
        streams_add(&misses.streams, (struct perch_reference){site->pc, address});
    *line = address / LINE;
}

/* All of a site's loads or none, or what happened to be cached would make each repetition differ.
 */
void misses_begin_collecting(void)
{
    misses.count = 0;
    misses.is_collecting = true;
    vec_each (site, &misses.sites)
        *site = (struct load_site){.pc = site->pc, .is_collected = 3 * site->misses > site->runs};
}

void misses_forget(void)
{
    streams_free(&misses.streams);
    misses.count = 0;
    misses.is_collecting = false;
    vec_each (site, &misses.sites)
        *site = (struct load_site){.pc = site->pc};
}
