/* The memory that the controller shares with one address space. */
#pragma once

#include "cache/geometry.h"
#include "target/inject.h"

struct arena {
    struct section sections[SECTIONS];
    struct routines routines;
};

struct cache {
    struct runtime_geometry geometry; /* the controller's own copy */
    uint8_t *code;
    uint8_t *data;
    struct runtime_config *config;
    struct runtime_board *board;
    struct arena arenas[MAX_ARENAS];
    struct environment environment;
    uint32_t slots_used;
    uint32_t code_range_count;
    VEC(uint32_t) free_slots;
};

/* Makes both files, and maps them here and in the target. If it fails, nothing is left there.
 * Only the tracing thread may call this: the cache is owned for as long as that thread lives. */
MUST_USE struct error *cache_create(struct injection *injection,
                                    const struct runtime_geometry *geometry, struct cache **out);

/* Errors of cache_create that can be foreseen. */
MUST_USE struct error *cache_refuse_unknown_policy(pid_t pid);
MUST_USE struct error *cache_advise_descriptors(struct error *error);

/* Unmaps a cache from the target. No thread may be in it, or return to it. */
MUST_USE struct error *cache_remove(struct injection *injection,
                                    const struct runtime_geometry *geometry);

/* Frees the controller's side. To a thread that is still in the cache, the controller is dead. */
void cache_free(struct cache *cache);

/* Whether a thread with this policy may make the calls of the runtime, and those of leaving. */
bool cache_is_usable_under(const struct seccomp *seccomp);

/* False once the process has called exec. Its memory must have been opened since. */
bool cache_is_mapped(const struct cache *cache, const struct process *process);

_Atomic addr_t *cache_table(const struct cache *cache, enum version version, enum arrival arrival);

/* Makes an arena's new recovery points count. Call it before anything links to their code. */
void cache_publish(struct cache *cache, const struct arena *arena);

/* Has threads leave the cache for system calls that touch an executable mapping, from the one with
 * this index on. */
void cache_guard_code(struct cache *cache, const struct maps *maps, size_t first);
