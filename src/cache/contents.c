/* What the controller writes into the code file. */
#include "cache/cache.h"

#include "runtime/image.h"

/* A CPU whose instruction cache is not coherent must have new code cleaned to where fetches see it,
 * and the old lines invalidated on all cores. That is done by address, and here through the
 * controller's mapping. It reaches the target's lines too: they are tagged by physical address, and
 * since the two mappings agree modulo HUGE_PAGE_SIZE, even a virtual index is the same. */
void cache_sync_code(uint8_t *memory, size_t size)
{
    __builtin___clear_cache((char *)memory, (char *)memory + size);
}

static void guard_range(struct cache *cache, struct range range)
{
    struct runtime_config *config = cache->config;
    uint32_t count = cache->code_range_count;
    if (count == MAX_CODE_RANGES)
        return;
    for (uint32_t i = 0; i < count; i++)
        if (config->code_ranges[i].start <= range.start && range.end <= config->code_ranges[i].end)
            return;
    bool is_last = count == MAX_CODE_RANGES - 1;
    config->code_ranges[count] = is_last ? (struct range){0, UINT64_MAX} : range;
    config->code_range_count = ++cache->code_range_count;
}

void cache_lay_out(struct cache *cache)
{
    const struct runtime_geometry *geometry = &cache->geometry;
    addr_t table = geometry->code + CODE_TABLES_OFFSET;
    for (enum version version = 0; version < VERSIONS; version++)
        for (enum arrival arrival = 0; arrival < ARRIVALS; arrival++, table += TABLE_SIZE)
            cache->environment.tables[version][arrival] = table;
    cache->environment.runtime = geometry->code + CODE_RUNTIME_OFFSET;
    cache->environment.shared = geometry->shared;
    cache->environment.has_tools = geometry->tools_size;

    if (geometry->shadows_size) {
        addr_t tables = cache->environment.shadow_tables = shadow_tables_of(geometry);
        cache->environment.own_shadow_tables =
            (const uint64_t *)(cache_tools_piece(cache) + (tables - geometry->tools));
        guard_range(cache,
                    (struct range){geometry->shadows, geometry->shadows + geometry->shadows_size});
    }

    struct bytes runtime = runtime_image();
    memcpy(cache->code + CODE_RUNTIME_OFFSET, runtime.data, runtime.size);
    cache_sync_code(cache->code + CODE_RUNTIME_OFFSET, runtime.size);
    cache->config->cpu_features = arch->features ? arch->features() : 0;
    memcpy(cache->config->syscall_kinds, arch->syscall_kinds, SYSCALL_NUMBERS);
    cache->config->sheets = geometry->code + CODE_SHEETS_OFFSET;
    cache->config->board = geometry->data;
}

_Atomic addr_t *cache_table(const struct cache *cache, enum version version, enum arrival arrival)
{
    uint64_t offset = cache->environment.tables[version][arrival] - cache->geometry.code;
    return (_Atomic addr_t *)(cache->code + offset);
}

uint8_t *cache_tools_piece(const struct cache *cache)
{
    return cache->code + geometry_piece(&cache->geometry, cache->geometry.arena_count).file_offset;
}

struct segment *cache_open_segment(struct cache *cache, size_t index, size_t arena)
{
    struct segment *segment = &cache->segments[index];
    uint8_t *memory = cache->code + CODE_ARENAS_OFFSET;
    for (enum section_kind kind = 0; kind < SECTIONS; kind++) {
        struct section_geometry section = geometry_section(&cache->geometry, index, kind);
        segment->sections[kind] = (struct section){
            .memory = memory,
            .address = cache->geometry.arenas[arena],
            .offset = section.code_start,
            .limit = section.code_end,
            .published = section.code_start,
            .points = (struct point *)(memory + section.points),
            .point_limit = section.point_limit,
        };
    }
    cache_publish(cache, segment);
    return segment;
}

void cache_publish(struct cache *cache, struct segment *segment)
{
    for (enum section_kind kind = 0; kind < SECTIONS; kind++) {
        struct section *section = &segment->sections[kind];
        cache_sync_code(section->memory + section->published, section->offset - section->published);
        section->published = section->offset;
        atomic_store_explicit(&cache->config->point_counts[segment - cache->segments][kind],
                              section->point_count, memory_order_release);
    }
}

/* Since Linux 6.1. It works on memory files whatever the system's setting, if they have a page. */
static void collapse(uint8_t *memory)
{
    const int advice = 25; /* MADV_COLLAPSE */
    (void)*(volatile uint8_t *)memory;
    madvise(memory, HUGE_PAGE_SIZE, advice);
}

void cache_use_huge_pages(struct cache *cache, const struct segment *segment)
{
    if (!segment) {
        collapse(cache->code + CODE_TABLES_OFFSET);
        return;
    }
    while ((uint64_t)cache->huge_pages * HUGE_PAGE_SIZE < segment->sections[SECTION_HOT].limit)
        collapse(cache->code + CODE_ARENAS_OFFSET + (size_t)cache->huge_pages++ * HUGE_PAGE_SIZE);
}

void cache_guard_code(struct cache *cache, const struct maps *maps, size_t first)
{
    for (size_t i = first; i < maps->list.count; i++)
        if (maps->list.items[i].executable)
            guard_range(cache, maps->list.items[i].range);
}
