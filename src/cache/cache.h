/* The code file: what threads run, and cannot write. Processes with the same code can share one. */
#pragma once

#include "cache/geometry.h"
#include "target/inject.h"

struct segment {
    struct section sections[SECTIONS];
};

struct cache {
    struct runtime_geometry geometry; /* the controller's own copy */
    int file;
    uint8_t *code;
    struct runtime_config *config;
    struct segment segments[MAX_SEGMENTS];
    struct routines routines[MAX_ARENAS];
    struct environment environment;
    uint32_t code_range_count;
    uint32_t huge_pages; /* of hot code */
    uint32_t mark_count; /* that are set */
    uint8_t *marks;      /* or NULL; a thread gets a copy when it enters */
};

/* The data file, which is always one address space's own. */
struct slots {
    struct cache *cache;
    uint8_t *data;
    size_t size;
    struct runtime_board *board;
    uint32_t used;
    VEC(uint32_t) free;
};

/* Makes both files, and maps them here and in the target. If it fails, nothing is left there.
 * Only the tracing thread may call this: the cache is owned for as long as that thread lives. */
MUST_USE struct error *cache_create(struct injection *injection,
                                    const struct runtime_geometry *geometry, struct slots **out);

/* Likewise with a code file that another process has, at the same addresses. */
MUST_USE struct error *cache_join(struct injection *injection, struct cache *cache,
                                  struct slots **out);

/* Gives a new cache the memory that tools share, and their shadows. If it fails, the rest of the
 * cache is still there. */
MUST_USE struct error *cache_add_shared(struct injection *injection, const struct cache *cache,
                                        int file);

/* Errors of cache_create that can be foreseen. */
MUST_USE struct error *cache_refuse_unknown_policy(pid_t pid);
MUST_USE struct error *cache_advise_descriptors(struct error *error);

/* Unmaps a cache from the target. No thread may be in it, or return to it. */
MUST_USE struct error *cache_remove(struct injection *injection,
                                    const struct runtime_geometry *geometry);

/* Frees the controller's side. To a thread that is still in the cache, the controller is dead. */
void cache_free(struct cache *cache);
void slots_free(struct slots *slots); /* the cache may be gone */

/* Whether a thread with this policy may make the calls of the runtime, and those of leaving. */
bool cache_is_usable_under(const struct seccomp *seccomp);
bool cache_shadows_are_usable_under(const struct seccomp *seccomp);

/* False once the process has called exec. Its memory must have been opened since. */
bool cache_is_mapped(const struct cache *cache, const struct process *process);

/* contents.c */

/* Fills in the runtime and its configuration. */
void cache_lay_out(struct cache *cache);

_Atomic addr_t *cache_table(const struct cache *cache, enum version version, enum arrival arrival);

/* The controller's view. */
uint8_t *cache_tools_piece(const struct cache *cache);

/* Empties a segment, to be filled with code that runs in an arena. */
struct segment *cache_open_segment(struct cache *cache, size_t index, size_t arena);

/* Makes a segment's new code fit to run, and its points count. Call it before anything links there.
 */
void cache_publish(struct cache *cache, struct segment *segment);

/* Has every CPU fetch what has been written there. */
void cache_sync_code(uint8_t *memory, size_t size);

/* Puts hot code up to the end of a segment, or for NULL the tables, in huge pages if the kernel
 * can. They save the target many misses in its TLB. */
void cache_use_huge_pages(struct cache *cache, const struct segment *segment);

/* Has threads leave the cache for system calls that touch an executable mapping, from the one with
 * this index on. */
void cache_guard_code(struct cache *cache, const struct maps *maps, size_t first);
