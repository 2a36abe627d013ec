#include "base/intervals.h"

#include "base/vec.h"

#include <search.h>

/* Those that overlap are equal, and no two in the tree do. */
static int compare(const void *left, const void *right)
{
    struct range a = ((const struct interval *)left)->range;
    struct range b = ((const struct interval *)right)->range;
    return range_overlaps(a, b) ? 0 : ORDER(a.start, b.start);
}

static struct interval *find_any(const struct intervals *intervals, struct range range)
{
    struct interval **found =
        range.start < range.end ? tfind(&(struct interval){range, NULL}, &intervals->root, compare)
                                : NULL;
    return found ? *found : NULL;
}

static void add(struct intervals *intervals, struct range range, void *value)
{
    if (range.start >= range.end)
        return;
    struct interval *interval = NEW(struct interval);
    *interval = (struct interval){range, value};
    if (!tsearch(interval, &intervals->root, compare))
        abort();
}

void intervals_remove(struct intervals *intervals, struct range range)
{
    for (struct interval *old; (old = find_any(intervals, range));) {
        tdelete(old, &intervals->root, compare);
        add(intervals, (struct range){old->range.start, range.start}, old->value);
        add(intervals, (struct range){range.end, old->range.end}, old->value);
        free(old);
    }
}

void intervals_set(struct intervals *intervals, struct range range, void *value)
{
    intervals_remove(intervals, range);
    add(intervals, range, value);
}

void intervals_free(struct intervals *intervals)
{
    tdestroy(TAKE(intervals->root), free);
}

const struct interval *intervals_first(const struct intervals *intervals, struct range range)
{
    const struct interval *lowest = NULL;
    for (const struct interval *found; (found = find_any(intervals, range));) {
        lowest = found;
        range.end = found->range.start;
    }
    return lowest;
}

void *intervals_at(const struct intervals *intervals, addr_t address)
{
    const struct interval *found = find_any(intervals, (struct range){address, address + 1});
    return found ? found->value : NULL;
}
