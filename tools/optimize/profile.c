/* Counts of blocks and of the ways between them, from the order in which threads ran them. */
#include "optimize.h"

#define MEMORY 1e5 /* of strangeness, in blocks */

struct profile profile;

static struct map latest; /* each thread's last spot in this burst */

struct spot *spot_at(perch_addr start)
{
    uint64_t number = map_get(&profile.by_start, start);
    struct spot *spot = number ? profile.spots.items[number - 1] : NULL;
    return spot && spot->count ? spot : NULL;
}

void profile_observe(struct perch_block *block)
{
    const unsigned branches =
        PERCH_CONDITIONAL | PERCH_JUMP | PERCH_CALL | PERCH_RETURN | PERCH_INDIRECT;
    size_t length = perch_block_length(block);
    struct perch_insn *first = perch_block_insn(block, 0);
    struct perch_insn *last = perch_block_insn(block, length - 1);
    perch_addr start = perch_insn_address(first);
    if (!map_get(&profile.by_start, start)) {
        vec_push(&profile.spots, NEW(struct spot));
        map_set(&profile.by_start, start, profile.spots.count);
    }
    uint64_t number = map_get(&profile.by_start, start) - 1;
    struct spot *spot = profile.spots.items[number];
    spot->start = start;
    spot->end = perch_insn_address(last) + perch_insn_size(last);
    spot->length = (uint32_t)length;
    spot->classes = perch_insn_is(last, branches);
    perch_record(first, RECORD_BLOCK, 1, (const struct perch_value *[]){perch_constant(number)});
    for (size_t i = 0; i < length; i++) {
        if (perch_insn_is(perch_block_insn(block, i), PERCH_INSEPARABLE))
            spot->classes = 0;
        else if (is_on[PASS_PREFETCH])
            misses_observe(perch_block_insn(block, i));
    }
}

/* Misra and Gries's count of the frequent. */
static void add_way(struct spot *from, struct spot *to)
{
    struct way *unused = NULL;
    for (struct way *way = from->ways; way < from->ways + COUNT_OF(from->ways); way++) {
        if (way->to == to) {
            way->count++;
            return;
        }
        unused = unused || way->count ? unused : way;
    }
    if (unused)
        *unused = (struct way){to, 1};
    for (size_t i = 0; !unused && i < COUNT_OF(from->ways); i++)
        from->ways[i].count--;
}

static void count(struct spot *from, struct spot *spot)
{
    spot->count++;
    spot->bursts += spot->last_burst != profile.bursts;
    spot->last_burst = profile.bursts;
    profile.total++;
    profile.fresh++;
    if (!from || from->classes & PERCH_RETURN)
        return;
    add_way(from, spot);
    spot->calls += (from->classes & PERCH_CALL) != 0;
    spot->indirect_calls += from->classes == (PERCH_CALL | PERCH_INDIRECT);
    spot->indirect_jumps += from->classes == (PERCH_JUMP | PERCH_INDIRECT);
}

void profile_take(const struct perch_batch *batch)
{
    struct spot *from = map_get_pointer(&latest, (uint64_t)batch->tid);
    for (const struct perch_record *record = batch->records; record < batch->records + batch->count;
         record++) {
        const uint64_t *words = record->words;
        if (record->kind == RECORD_LOAD && record->size == 2 * sizeof *words)
            misses_take(words[0], words[1]);
        if (record->kind != RECORD_BLOCK || !record->size || words[0] >= profile.spots.count)
            continue;
        struct spot *spot = profile.spots.items[words[0]];
        profile.in_burst++;
        profile.strangeness += (!spot->is_planned - profile.strangeness) / MEMORY;
        count(from, spot);
        from = spot;
    }
    if (from)
        map_set_pointer(&latest, (uint64_t)batch->tid, from);
}

void profile_begin_burst(void)
{
    map_clear(&latest);
    profile.bursts++;
    profile.in_burst = 0;
}

/* What ran earlier stays known, in case it comes back. */
static uint64_t faded(uint64_t count)
{
    return (count + 1) / 2;
}

void profile_fade(void)
{
    profile.total = profile.fresh = profile.bursts = 0;
    vec_each (item, &profile.spots) {
        struct spot *spot = *item;
        profile.total += spot->count = faded(spot->count);
        spot->calls = faded(spot->calls);
        spot->indirect_calls = faded(spot->indirect_calls);
        spot->indirect_jumps = faded(spot->indirect_jumps);
        spot->bursts = spot->last_burst = 0;
        for (size_t i = 0; i < COUNT_OF(spot->ways); i++)
            spot->ways[i].count = faded(spot->ways[i].count);
    }
}

const struct way *spot_usual_way(const struct spot *spot, uint64_t percent)
{
    for (const struct way *way = spot->ways; way < spot->ways + COUNT_OF(spot->ways); way++)
        if (way->count && 100 * way->count >= percent * spot->count)
            return way;
    return NULL;
}
