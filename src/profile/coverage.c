#include "profile/coverage.h"

/* Counts wrap around, so a fall is a large rise. */
struct change {
    struct location at;
    uint64_t rise;
};

typedef VEC(struct change) change_list;

static void add_arrivals(change_list *changes, struct location at, uint64_t count)
{
    struct location end = {at.binary, location_run_end(at)};
    if (end.address == at.address || !location_is_wanted(at))
        return;
    vec_push(changes, (struct change){at, count});
    vec_push(changes, (struct change){end, -count});
}

static int compare_changes(const void *left, const void *right)
{
    return location_compare(((const struct change *)left)->at, ((const struct change *)right)->at);
}

static struct coverage add_up(change_list *changes)
{
    struct coverage coverage = {0};
    uint64_t count = 0;
    vec_sort(changes, compare_changes);
    for (size_t i = 0; i + 1 < changes->count; i++) {
        const struct change *change = &changes->items[i];
        count += change->rise;
        if ((int64_t)count > 0 && change[1].at.address > change->at.address)
            vec_push(&coverage, (struct covered){change->at, change[1].at.address, count});
    }
    return coverage;
}

/* A branch that ran more often than anything led to it is where a window or a handler began. */
static void add_unexplained(change_list *changes, const struct coverage *known,
                            const struct profile *profile)
{
    uint64_t departures = 0;
    vec_each (edge, &profile->edges) {
        struct location from = edge->key.from;
        departures += edge->count;
        if (edge != vec_last(&profile->edges) && location_equal(edge[1].key.from, from))
            continue;
        const struct trace_block *block = location_block(from);
        uint64_t arrivals = coverage_at(known, from);
        if (block && departures > arrivals)
            add_arrivals(changes, (struct location){from.binary, block->start},
                         departures - arrivals);
        departures = 0;
    }
}

struct coverage coverage_of(const struct profile *profile)
{
    change_list changes = {0};
    vec_each (edge, &profile->edges)
        add_arrivals(&changes, edge->key.to, edge->count);
    vec_each (entry, &profile->entries)
        if (entry->count)
            add_arrivals(&changes, entry->key, (uint64_t)entry->count);
    struct coverage coverage = add_up(&changes);
    if (!profile->entries.count) {
        add_unexplained(&changes, &coverage, profile);
        coverage_drop(&coverage);
        coverage = add_up(&changes);
    }
    vec_free(&changes);
    return coverage;
}

void coverage_drop(struct coverage *coverage)
{
    vec_free(coverage);
}

size_t coverage_first(const struct coverage *coverage, struct location location)
{
    size_t low = 0;
    size_t high = coverage->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct covered *item = &coverage->items[middle];
        if (location_compare((struct location){item->start.binary, item->end}, location) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t coverage_at(const struct coverage *coverage, struct location location)
{
    size_t index = coverage_first(coverage, location);
    if (index >= coverage->count || location_compare(coverage->items[index].start, location) > 0)
        return 0;
    return coverage->items[index].count;
}
