#include "base/map.h"

#include <stdlib.h>
#include <string.h>

static size_t home_of(const struct map *map, uint64_t key)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return (key * golden_ratio) >> (64 - __builtin_ctzll(map->capacity));
}

/* The key's entry, or the free one where it belongs. */
static struct map_entry *probe(const struct map *map, uint64_t key)
{
    size_t index = home_of(map, key);
    while (map->entries[index].value && map->entries[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->entries[index];
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = MAX(16, 2 * old.capacity);
    map->entries = mem_zeroed(map->capacity, sizeof *map->entries);
    map_each (entry, &old)
        *probe(map, entry->key) = *entry;
    free(old.entries);
}

uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->count ? probe(map, key)->value : 0;
}

void map_set(struct map *map, uint64_t key, uint64_t value)
{
    if (2 * map->count >= map->capacity)
        grow(map);
    struct map_entry *entry = probe(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    /* Close the hole with later entries whose probes would pass over it. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, key) - map->entries);
    for (size_t next = (hole + 1) & mask; map->entries[next].value; next = (next + 1) & mask) {
        size_t displacement = (next - home_of(map, map->entries[next].key)) & mask;
        if (displacement >= ((next - hole) & mask)) {
            map->entries[hole] = map->entries[next];
            hole = next;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
}

void map_clear(struct map *map)
{
    if (map->count)
        memset(map->entries, 0, map->capacity * sizeof *map->entries);
    map->count = 0;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

struct map_entry *map_next(const struct map *map, size_t index)
{
    for (; index < map->capacity; index++)
        if (map->entries[index].value)
            return &map->entries[index];
    return NULL;
}
