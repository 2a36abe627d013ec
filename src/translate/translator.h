/* Translates the target's code into the cache, on demand, while the target runs. */
#pragma once

#include "cache/cache.h"
#include "translate/modules.h"

struct translator;

/* Hears of all code before it can run. */
struct translation_observer {
    void (*on_module)(void *context, struct module *module);
    /* The region's own operations, before any pass. `function` is its start, or 0 if unknown. */
    void (*on_region)(void *context, struct module *module, addr_t function, const ir_list *list);
    void *context;
};

/* Fills in the cache's shared routines. The modules and the cache must outlive it. */
struct translator *translator_new(struct cache *cache, struct modules *modules, bool bursts,
                                  struct translation_observer observer);
void translator_free(struct translator *translator);

/* Fills in some of the lookup tables. Nothing can be translated until this returns false. */
bool translator_prepare(struct translator *translator);

/* A cache address, which is entered in the standard layout; or else why there is none. */
struct translation {
    addr_t address;
    const char *obstacle;
};

/* For a thread that enters the cache at a native address. */
struct translation translator_resume(struct translator *translator, enum version version,
                                     addr_t pc);

/* For a thread that missed. Also sees to it that the same branch does not miss again. */
struct translation translator_serve_miss(struct translator *translator, enum version version,
                                         enum arrival arrival, addr_t pc);

/* Whether a module is stale or the cache is full. */
bool translator_needs_purge(const struct translator *translator);

/* Drops the translations of stale modules, or all if the cache is full or mostly waste, and starts
 * a new generation. No thread may be in a region, nor return to one through its mirror. */
void translator_purge(struct translator *translator);

uint32_t translator_generation(const struct translator *translator);
