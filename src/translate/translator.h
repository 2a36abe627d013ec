/* Translates the target's code into the cache, while the target runs. */
#pragma once

#include "cache/cache.h"
#include "translate/modules.h"
#include "translate/passes.h"

struct translator;

/* What a plan is made from. */
struct planning {
    addr_t start;
    size_t most_insns;
    struct translator *translator;
};

/* False if that code cannot be in a plan. */
bool planning_decode(const struct planning *planning, addr_t pc, struct insn *out);
bool planning_has_code_for(const struct planning *planning, addr_t pc);

/* Whether the block could stand for its address: it is in the module of the plan's start. */
bool planning_may_own(const struct planning *planning, addr_t pc);

/* Hears of all code before it can run. */
struct translation_observer {
    void (*on_module)(void *context, struct module *module);
    /* The region's own operations, before any pass. `function` is its start, or 0 if unknown. */
    void (*on_region)(void *context, struct module *module, addr_t function, const ir_list *list);
    /* Adds the statements of tools, if the cache's environment has any. */
    void (*weave)(void *context, const struct module *module, enum version version, unsigned copy,
                  const ir_list *in, ir_list *out);

    /* If the environment is paced: adds a jump to the start and then the blocks, or returns false.
     */
    bool (*plan)(void *context, const struct planning *planning, ir_list *out);
    void *context;
};

/* Fills in the cache's shared routines. The modules and the cache must outlive it. */
struct translator *translator_new(struct cache *cache, struct modules *modules, enum tool tool,
                                  struct translation_observer observer);
void translator_free(struct translator *translator);

/* Call it first. They are faster, and take some megabytes more; a small cache has none. */
void translator_use_huge_pages(struct translator *translator);

/* A change calls for a purge, unless nothing has been translated, and for translator_prepare. */
void translator_set_bursts(struct translator *translator, bool bursts);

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

/* Likewise for the returns that it will make, which its mirror does not know. */
void translator_prepare_returns(struct translator *translator, enum version version, addr_t sp);

/* The module at an address that a thread will return to, which the observer then knows; or NULL. */
struct module *translator_module_at(struct translator *translator, addr_t pc);

/* Code that a thread has come to, or probably will. */
struct expectation {
    addr_t pc;
    uint8_t version;
    uint8_t arrival;
    bool is_indirect;  /* it is reached through a lookup table */
    bool is_stale;     /* a check has failed there, and no branch has missed */
    bool needs_block;  /* it is dropped unless a block starts there already */
    uint8_t foresight; /* how many direct calls deep to go on from there */
};

/* For a thread that missed. Also sees to it that the same branch does not miss again, and says
 * whether that was an indirect one. */
struct translation translator_serve_miss(struct translator *translator, struct expectation *miss);

/* Translating ahead, in every version, the latest expectation first. A step returns false if none
 * is left. */
void translator_expect(struct translator *translator, struct expectation expectation);
bool translator_work_ahead(struct translator *translator);

bool translator_has_work_ahead(const struct translator *translator);

/* Changes whenever regions are dropped. A thread's mirror must be of the present one when it enters
 * the cache. */
uint32_t translator_epoch(const struct translator *translator);

/* If room is short, unlinks the oldest regions, and returns true until the eviction is ended.
 * Threads can run on in those. End it when each has been seen outside the regions since. */
bool translator_evict(struct translator *translator);
void translator_end_eviction(struct translator *translator);

/* Has the next purge drop the regions that have one of these addresses, or for NULL all. */
void translator_forget(struct translator *translator, addr_t *addresses, size_t count);

/* Likewise for all plans, and for the code that stands for these blocks where there is none. */
void translator_forget_plans(struct translator *translator, const addr_t *blocks, size_t count);

/* Whether a module is stale, or there is no room. */
bool translator_needs_purge(const struct translator *translator);

/* Ends any eviction, drops the translations of stale modules, or all if they are mostly waste, and
 * starts a new generation. No thread may be in a region. Counters must have been read. */
void translator_purge(struct translator *translator);

uint32_t translator_generation(const struct translator *translator);

/* What the counters in a slot stand for, by their numbers. */
const struct counters *translator_counters(const struct translator *translator);
