/* What the translator knows of the code in the cache. */
#pragma once

#include "base/map.h"
#include "base/pool.h"
#include "translate/discover.h"
#include "translate/translator.h"

/* A direct branch in the cache that goes to another region. */
struct link {
    struct link *next;
    const struct region *source;
    addr_t site;
    struct layout layout; /* at the site */
    enum arrival arrival;
    bool is_waiting; /* it goes to a stub */
};

/* A native address that starts a block, or that some link is waiting for. */
struct entry {
    addr_t pc;
    struct region *region; /* NULL until it is translated */
    struct entry *next_in_region;
    struct link *links; /* those that come here */
    addr_t block;
    addr_t arrivals[ARRIVALS]; /* ways in from the standard layout, made when first needed */
    uint32_t listed[ARRIVALS]; /* in the lookup table, if equal to its chain's epoch */
};

/* Blocks that were translated together. Their key is the address and version within a generation:
 * a change to the module drops the region. */
struct region {
    struct region *next;
    struct module *module; /* NULL once it is dropped */
    struct arena *arena;
    struct entry *entries;
    struct layout layout;
    enum version version;
};

struct pending_site {
    addr_t site;
    struct entry *target;
    struct layout layout;
    enum arrival arrival;
};

/* A thread waits while a map grows, so there are many small ones. */
enum {
    ENTRY_MAPS = 256
};

struct translator {
    struct cache *cache;
    struct modules *modules;
    struct translation_observer observer;
    uint32_t generation;
    bool is_full;
    struct arena empty_arenas[MAX_ARENAS]; /* with only their routines */

    struct pool pool; /* entries, links and regions */
    struct map entries[VERSIONS][ENTRY_MAPS];
    struct region *regions;
    size_t blocks;         /* in those */
    size_t dropped_blocks; /* whose memory only a fresh start frees */
    size_t chains_ready;
    uint32_t *chain_epochs; /* for each table index; grows when those chains are emptied */

    /* Working memory. */
    struct discovery *discovery;
    ir_list list;
    ir_list spare_list;
    VEC(struct pending_site) sites;
};

/* A bridge between regions, a stub or a landing takes no more room than this many operations. */
enum {
    BRIDGE_OPS = 2
};

/* links.c */
struct entry *entry_find(const struct translator *t, enum version version, addr_t pc);
struct entry *entry_make(struct translator *t, enum version version, addr_t pc);
addr_t entry_arrival(struct translator *t, struct entry *entry, enum arrival arrival);
bool entry_is_listed(const struct translator *t, const struct entry *entry, enum arrival arrival);
bool entry_is_awaited(const struct entry *entry, enum arrival arrival);
void entry_list(struct translator *t, struct entry *entry, enum arrival arrival, addr_t landing);
void entry_drop(struct translator *t, struct entry *entry);
void link_add(struct translator *t, const struct region *source, const struct pending_site *site);
void links_resolve(struct translator *t, struct entry *entry);
addr_t table_head(const struct translator *t, enum version version, enum arrival arrival,
                  addr_t pc);
void tables_empty_chains(struct translator *t, size_t first, size_t count);

/* region.c */
struct emitter emitter_for(const struct translator *t, struct arena *arena, enum section_kind kind,
                           enum version version);
bool arena_has_room(struct translator *t, const struct arena *arena, size_t ops);

/* What goes in front of a new region's first block. */
struct prologue {
    enum arrival arrival;
    bool landing;
};

/* Returns NULL, or the obstacle. */
const char *region_translate(struct translator *t, struct module *module, enum version version,
                             addr_t start, struct prologue prologue);
