/* A hash table from 64-bit keys to nonzero 64-bit values. All zero is empty. */
#pragma once

#include "base/core.h"

struct map_entry {
    uint64_t key;
    uint64_t value; /* 0 marks a free entry */
};

struct map {
    struct map_entry *entries;
    size_t count;
    size_t capacity; /* 0 or a power of two */
};

/* Returns 0 for a key that is absent. */
uint64_t map_get(const struct map *map, uint64_t key);
void map_set(struct map *map, uint64_t key, uint64_t value);
void map_remove(struct map *map, uint64_t key);
void map_clear(struct map *map);
void map_free(struct map *map);

static inline void *map_pointer(uint64_t value)
{
    return (void *)(uintptr_t)value; // NOLINT(performance-no-int-to-ptr)
}

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
    return map_pointer(map_get(map, key));
}

static inline void map_set_pointer(struct map *map, uint64_t key, void *pointer)
{
    map_set(map, key, (uintptr_t)pointer);
}

/* The first entry in use at or after the index, or NULL. */
struct map_entry *map_next(const struct map *map, size_t index);

/* `entry` points to each entry in turn. The loop must not add or remove keys. */
#define map_each(entry, map)                                \
    for (struct map_entry *entry = map_next(map, 0); entry; \
         entry = map_next(map, (size_t)(entry - (map)->entries) + 1))
