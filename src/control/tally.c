#include "control/tally.h"

/* A target can make marks up. */
enum {
    MOST_ITEMS = 1 << 21
};

void tally_add_starts(struct tally *tally, addr_t pc, int64_t count)
{
    uint64_t sum = map_get(&tally->starts, pc) + (uint64_t)count;
    tally->is_used = true;
    if (!sum)
        map_remove(&tally->starts, pc);
    else if (tally->starts.count < MOST_ITEMS)
        map_set(&tally->starts, pc, sum);
}

void tally_correct_stop(struct tally *tally, const struct point *point, addr_t pc, addr_t scratch)
{
    if (tally->corrections.count >= MOST_ITEMS)
        return;
    if (point->flags & POINT_OWES_NOT_TAKEN)
        vec_push(&tally->corrections, (struct correction){.pc = pc - point->branch_size});
    if (point->flags & POINT_COUNTED_AHEAD)
        vec_push(&tally->corrections, (struct correction){pc, scratch, true});
}

static void settle(struct tally *tally, uint64_t owner, uint64_t count)
{
    struct pair_total *pair = &tally->pairs.items[owner - 1];
    pair->count += count - pair->base;
    pair->base = count;
}

static bool change_owner(struct tally *tally, uint64_t count)
{
    uint64_t key = site_key(tally->site) + tally->target;
    uint64_t before = map_get(&tally->owners, key % PAIRS);
    uint64_t owner = map_get(&tally->pairs_by_key, key);
    if (!owner && tally->pairs.count == MOST_ITEMS)
        return false;
    if (!owner) {
        vec_push(&tally->pairs, (struct pair_total){.site = tally->site, .target = tally->target});
        map_set(&tally->pairs_by_key, key, owner = tally->pairs.count);
    }
    if (before)
        settle(tally, before, count);
    tally->pairs.items[owner - 1].base = count;
    map_set(&tally->owners, key % PAIRS, owner);
    return true;
}

bool tally_follow_mark(struct tally *tally, enum mark mark, uint64_t value)
{
    if (mark == MARK_PAIR_COUNT)
        return change_owner(tally, value);
    *(mark == MARK_PAIR_SITE ? &tally->site : &tally->target) = value;
    return true;
}

void tally_read_pairs(struct tally *tally, const struct slot_handle *slot)
{
    map_each (entry, &tally->owners)
        settle(tally, entry->value, slot_pairs(slot)[entry->key].count);
}

void tally_free(struct tally *tally)
{
    map_free(&tally->starts);
    map_free(&tally->pairs_by_key);
    map_free(&tally->owners);
    vec_free(&tally->pairs);
    vec_free(&tally->corrections);
    *tally = (struct tally){0};
}
