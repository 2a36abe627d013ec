/* Room for code, and the eviction of the oldest. */
#include "translate/internal.h"

static uint64_t bit(size_t segment)
{
    return UINT64_C(1) << segment;
}

static size_t free_count(const struct translator *t)
{
    return (size_t)__builtin_popcountll(t->segments.free);
}

/* An eviction frees this many, and begins when no more than this many are left. */
static size_t reserve(const struct translator *t)
{
    return t->cache->geometry.segment_count / 8;
}

void segments_free_all(struct translator *t)
{
    t->segments = (struct segments){.free = UINT64_MAX >> (64 - t->cache->geometry.segment_count)};
}

/* The lowest is taken, so that memory which has been touched is used again. */
struct segment *segment_open(struct translator *t, size_t arena)
{
    struct segments *segments = &t->segments;
    t->is_full = !segments->free;
    if (t->is_full)
        return NULL;
    size_t index = (size_t)__builtin_ctzll(segments->free);
    segments->free &= ~bit(index);
    segments->filled[segments->filled_count++] = (uint8_t)index;
    t->marks[index][SECTION_HOT].count = t->marks[index][SECTION_COLD].count = 0;
    segments->open[arena] = cache_open_segment(t->cache, index, arena);
    if (t->wants_huge_pages)
        cache_use_huge_pages(t->cache, segments->open[arena]);
    return segments->open[arena];
}

struct segment *segment_with_room(struct translator *t, size_t arena, size_t ops)
{
    struct segment *segment = t->segments.open[arena];
    bool has_room = segment && section_has_room(&segment->sections[SECTION_HOT], ops) &&
                    section_has_room(&segment->sections[SECTION_COLD], ops);
    return has_room ? segment : segment_open(t, arena);
}

bool segments_are_plenty(const struct translator *t)
{
    return free_count(t) > 3 * reserve(t);
}

struct emitter emitter_for(const struct translator *t, struct segment *segment, size_t arena,
                           enum version version)
{
    struct layout standard = standard_layout_of(t->cache->environment.tool, version);
    return (struct emitter){
        .section = &segment->sections[SECTION_HOT],
        .cold = &segment->sections[SECTION_COLD],
        .environment = &t->cache->environment,
        .routines = &t->cache->routines[arena],
        .version = version,
        .standard = standard,
        .layout = standard,
        .base = standard.base,
    };
}

static void drop_regions(struct translator *t, size_t segment, bool only_stale)
{
    for (struct region **place = &t->segments.regions[segment], *region; (region = *place);) {
        if (only_stale && !region->module->is_stale && !region->is_forgotten &&
            !region->is_planned) {
            place = &region->next;
            continue;
        }
        *place = region->next;
        region_drop(t, region);
        pool_release(&t->region_pool, region);
    }
}

static bool has_any(struct range range, const addr_t *sorted, size_t count)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (sorted[middle] < range.start)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && sorted[low] < range.end;
}

void segments_forget(struct translator *t, const addr_t *sorted, size_t count)
{
    for (size_t i = 0; i < t->segments.filled_count; i++)
        for (struct region *region = t->segments.regions[t->segments.filled[i]]; region;
             region = region->next) {
            region->is_forgotten |= has_any(region->span, sorted, count);
            t->has_forgotten |= region->is_forgotten;
        }
}

void segments_drop_stale_regions(struct translator *t)
{
    size_t before = t->blocks;
    for (size_t i = 0; i < t->segments.filled_count; i++)
        drop_regions(t, t->segments.filled[i], true);
    t->stale_blocks += before - t->blocks;
}

static void evict_oldest(struct translator *t)
{
    struct segments *segments = &t->segments;
    size_t oldest = segments->filled[0];
    memmove(segments->filled, segments->filled + 1, --segments->filled_count);
    for (size_t arena = 0; arena < MAX_ARENAS; arena++)
        if (segments->open[arena] == &t->cache->segments[oldest])
            segments->open[arena] = NULL;
    drop_regions(t, oldest, false);
    segments->draining |= bit(oldest);
}

bool translator_evict(struct translator *t)
{
    if (!t->segments.draining && free_count(t) <= reserve(t)) {
        for (size_t i = 0; i < reserve(t); i++)
            evict_oldest(t);
        t->epoch++;
    }
    return t->segments.draining;
}

void translator_end_eviction(struct translator *t)
{
    t->segments.free |= t->segments.draining;
    t->is_full &= !t->segments.draining;
    t->segments.draining = 0;
}
