#include "control/tally.h"

/* A target can make marks up. */
enum {
    MOST_ITEMS = 1 << 21
};

/* A map holds no zeros. */
static void set_count(struct map *map, uint64_t key, uint64_t count)
{
    if (!count)
        map_remove(map, key);
    else if (map->count < MOST_ITEMS)
        map_set(map, key, count);
}

void tally_add_starts(struct tally *tally, addr_t pc, int64_t count)
{
    tally->is_used = true;
    set_count(&tally->starts, pc, map_get(&tally->starts, pc) + (uint64_t)count);
}

void tally_correct_stop(struct tally *tally, const struct point *point, addr_t pc, addr_t scratch)
{
    if (tally->corrections.count >= MOST_ITEMS)
        return;
    if (point->flags & POINT_OWES_NOT_TAKEN)
        vec_push(&tally->corrections, (struct correction){.pc = pc - point->since_branch});
    if (point->flags & POINT_COUNTED_AHEAD)
        vec_push(&tally->corrections, (struct correction){pc, scratch, true});
}

/* Credits the counter's owner with what it has gained. */
static void settle(struct tally *tally, uint64_t place, uint64_t count)
{
    uint64_t owner = map_get(&tally->owners, place);
    if (owner)
        tally->pairs.items[owner - 1].count += count - map_get(&tally->bases, place);
    set_count(&tally->bases, place, count);
}

static bool change_owner(struct tally *tally, uint64_t count)
{
    uint64_t key = tally_pair_key(tally->site, tally->target);
    uint64_t owner = map_get(&tally->pairs_by_key, key);
    if (tally->place >= PAIRS || (!owner && tally->pairs.count == MOST_ITEMS))
        return false;
    if (!owner) {
        vec_push(&tally->pairs, (struct pair_total){.site = tally->site, .target = tally->target});
        map_set(&tally->pairs_by_key, key, owner = tally->pairs.count);
    }
    settle(tally, tally->place, count);
    map_set(&tally->owners, tally->place, owner);
    return true;
}

bool tally_follow_mark(struct tally *tally, enum mark mark, uint64_t value)
{
    if (mark == MARK_PAIR_SITE)
        tally->site = value;
    if (mark == MARK_PAIR_TARGET)
        tally->target = value;
    if (mark == MARK_PAIR_PLACE)
        tally->place = value;
    return mark != MARK_PAIR_COUNT || change_owner(tally, value);
}

void tally_read_pairs(struct tally *tally, const struct slot_handle *slot)
{
    map_each (entry, &tally->owners)
        settle(tally, entry->key, slot_pairs(slot)[entry->key].count);
}

void tally_free(struct tally *tally)
{
    map_free(&tally->starts);
    map_free(&tally->pairs_by_key);
    map_free(&tally->owners);
    map_free(&tally->bases);
    vec_free(&tally->pairs);
    vec_free(&tally->corrections);
    *tally = (struct tally){0};
}
