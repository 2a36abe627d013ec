/* What the translator knows of the code in the cache. */
#pragma once

#include "arch/backend.h"
#include "base/map.h"
#include "base/pool.h"
#include "translate/discover.h"
#include "translate/footholds.h"
#include "translate/generated.h"

/* A direct branch in the cache that goes to another region. */
struct link {
    struct link *next; /* with the same target */
    struct link **place;
    struct link *next_in_region;
    struct region *source;
    struct entry *target;
    addr_t site;
    addr_t stub;
    addr_t way_in; /* where it has led, while its target is suspended; or 0 */
    enum arrival arrival;
    bool is_waiting; /* it goes to its stub */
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

/* What a region of generated code is made from, and what it takes to suspend it. */
struct footprint {
    VEC(struct range) code;
    VEC(struct code_page *) pages;
    VEC(struct listing {
        struct entry *entry;
        enum arrival arrival;
        addr_t landing;
        addr_t next; /* in its chain */
    }) listings;
};

/* Blocks that were translated together. Their key is the address and version within a generation:
 * a change to the module drops the region. */
struct region {
    struct region *next; /* in its segment */
    struct module *module;
    struct entry *entries;
    struct link *links;
    struct range span;           /* of its native code */
    struct footprint *footprint; /* NULL unless that is generated */
    struct layout layout;
    enum version version;
    bool is_forgotten;
    bool is_planned;   /* so it may have code of any module */
    bool is_suspended; /* nothing leads there for now */
    uint8_t arena;
    uint8_t foresight; /* the most with which its links have been followed */
};

enum {
    /* A bridge between regions, a stub or a landing takes no more room than this many operations.
     */
    BRIDGE_OPS = 2
};

/* Segments are filled and evicted in the same order. What is emitted for a region after it, such as
 * a bridge or a landing, goes to the newest segment of its arena, and so outlasts it. */
struct segments {
    struct segment *open[MAX_ARENAS];
    struct region *regions[MAX_SEGMENTS];
    uint8_t filled[MAX_SEGMENTS]; /* the oldest first */
    size_t filled_count;
    uint64_t free;     /* a set */
    uint64_t draining; /* another: their regions are dropped, but threads may still be in them */
};

/* What goes in front of a new region's first block. */
struct prologue {
    enum arrival arrival;
    bool landing;
};

/* From this cache address on, a thread is that far. */
struct progress_mark {
    addr_t address;
    addr_t block;        /* as in struct foothold */
    uint32_t block_size; /* 0 between blocks */
    uint32_t offset;     /* of the instruction, in the block */
    uint32_t done;
    uint32_t statement_size; /* of the one that starts here, if any; after it, that is done too */
};

typedef VEC(struct progress_mark) progress_marks;

/* A region's code, before anything knows of it. */
struct assembly {
    addr_t landing;
    addr_t arrival;
    VEC(addr_t) blocks; /* by their numbers */
    VEC(struct exit_site {
        const struct ir_op *op;
        addr_t site;
        addr_t stub;
    }) exits;
    bool wants_marks;
    progress_marks marks[SECTIONS]; /* only with tools */
    struct foothold foothold;       /* where its first block was cut, if it was */

    /* Working memory. */
    VEC(struct inner_site {
        size_t op;
        addr_t site;
    }) inner_sites;
    VEC(bool) is_near; /* for each operation */
};

struct translator {
    struct cache *cache;
    struct modules *modules;
    struct translation_observer observer;
    uint32_t generation;
    uint32_t epoch;
    bool is_full;         /* no segment was free when one was needed */
    bool must_start_over; /* all regions must go */
    bool has_forgotten;
    struct map hot_blocks; /* a set; only a plan or their own miss translates them */
    bool wants_huge_pages;

    struct pool entry_pool;
    struct pool link_pool;
    struct pool region_pool;
    /* For each page a map of its entries: those are quick to grow, and a region's lie together. */
    struct map pages[VERSIONS];
    struct segments segments;
    size_t blocks;
    size_t stale_blocks; /* dropped, but still taking room */
    size_t chains_ready;
    uint32_t *chain_epochs; /* for each table index; grows when those chains are emptied */
    struct map callees;     /* small ones, by address */
    struct map dead_ends;   /* addresses from which taken branches lead to an indirect one */
    struct counters counters;
    progress_marks marks[MAX_SEGMENTS][SECTIONS];
    struct map remainders; /* of blocks, by their footholds; of this epoch */
    uint32_t remainders_epoch;
    VEC(struct expectation) expected; /* the last comes first */

    struct generated {
        enum jit_mode mode;
        struct barrier *barrier; /* or NULL */
        bool may_raise_barrier;
        promise_list promises;
        VEC(struct code_page *) queue; /* for the next halt */
        VEC(struct code_change) unmapped;
        bool is_halted;
        bool has_guarded; /* any page, ever */
        struct screen {
            const struct slots *slots;   /* of the process that is being served */
            const struct slots *allowed; /* of the one whose threads are all in the cache */
            uint64_t debt_until;
        } screen;
    } generated;

    /* Working memory. */
    struct discovery *discovery;
    struct discovery *spare_discovery;
    ir_list list;
    ir_list spare_list;
    VEC(struct store) stores; /* of the list */
    struct assembly assembly;
};

/* After a pass has written the spare one. */
static inline void translator_swap_lists(struct translator *t)
{
    ir_list before = t->list;
    t->list = t->spare_list;
    t->spare_list = before;
}

static inline bool translator_is_observing(const struct translator *t, enum version version)
{
    return t->cache->environment.is_paced && version == VERSION_CHECKING;
}

/* checks.c and stores.c: these change the translator's list. */
void checks_insert(struct translator *t, const struct module *module);
void stores_screen(struct translator *t, struct module *module);

/* screen.c: a page that suits may need a halt before the screen is ready for it. */
bool screen_is_allowed(const struct translator *t);
bool screen_suits(const struct translator *t, const struct mapping *mapping);
void screen_use_halt(struct translator *t, struct code_page *page);
bool screen_is_ready(const struct translator *t, const struct code_page *page);
bool screen_add_page(struct translator *t, struct code_page *page); /* false if there is no room */
void screen_remove_page(struct translator *t, struct code_page *page);
void screen_lift(struct translator *t, struct code_page *page);
void screen_take_hit(struct translator *t, struct code_page *page, struct range store);
void screen_charge_halt(struct translator *t, size_t threads);
void screen_note_change(const struct translator *t, struct code_page *page);

/* Over all regions of a page that is ajar, and over a new one. False if a store may have slipped
 * through. */
bool screen_lower(struct translator *t, struct code_page *page);
bool screen_cover(struct translator *t, struct code_page *page, const struct region *region);

/* footprints.c: the first is for a region that has been built from the translator's list. */
void footprint_take(struct translator *t, struct region *region);
void footprint_free(struct region *region);
void page_suspend(struct translator *t, struct code_page *page);
void page_resume(struct translator *t, struct code_page *page);
/* Those made from any byte in the set, or for NULL all. Threads may stay in them. */
void page_drop_regions(struct translator *t, struct code_page *page, const uint8_t *bytes);
void region_drop(struct translator *t, struct region *region);

/* generated.c: brings the code at the address up to date. Returns NULL, or the obstacle. */
const char *generated_prepare(struct translator *t, struct module *module, addr_t pc);
/* Takes the footprint of a new region. False if that must not run, and a halt is needed. */
bool generated_admit(struct translator *t, struct region *region);
void generated_forget_module(struct translator *t, struct module *module);
void page_queue(struct translator *t, struct code_page *page);   /* for the next halt */
bool page_refresh(struct translator *t, struct code_page *page); /* false if that has to wait */

#define each_page(each, t)                    \
    vec_each (module_, &(t)->modules->list)   \
        map_each (entry_, &(*module_)->pages) \
            for (struct code_page *each = map_pointer(entry_->value); each; (each) = NULL)

/* guards.c: only a page with nothing to lose gets one at once. */
void guard_at_once(struct translator *t, struct code_page *page);
void guard_wait_anew(struct code_page *page);
bool guard_holds(struct translator *t, struct code_page *page, const struct mapping *mapping);
void guard_lower_barrier(const struct translator *t, struct code_page *page);
void guard_loosen(struct translator *t, struct code_page *page); /* no thread is in its regions */

/* cycles.c */
void cycles_rule_out(struct translator *t, struct module *module);

/* links.c */
struct entry *entry_find(const struct translator *t, enum version version, addr_t pc);
struct entry *entry_translated(const struct translator *t, enum version version, addr_t pc);
struct entry *entry_make(struct translator *t, enum version version, addr_t pc);
void entries_free_all(struct translator *t);
addr_t entry_arrival(struct translator *t, struct entry *entry, enum arrival arrival);
bool entry_is_listed(const struct translator *t, const struct entry *entry, enum arrival arrival);
bool entry_is_awaited(const struct entry *entry, enum arrival arrival);
void entry_list(struct translator *t, struct entry *entry, enum arrival arrival, addr_t landing);
void entry_add_landing(struct translator *t, struct entry *entry, enum arrival arrival);
void link_add(struct translator *t, struct region *source, const struct exit_site *exit);
void links_resolve(struct translator *t, struct entry *entry);
void links_suspend_region(struct translator *t, struct region *region);
void links_resume_region(struct translator *t, struct region *region);
void links_drop_region(struct translator *t, struct region *region);
addr_t table_head(const struct translator *t, enum version version, enum arrival arrival,
                  addr_t pc);
void tables_empty_chains(struct translator *t, size_t first, size_t count);

/* segments.c */
void segments_free_all(struct translator *t);
struct segment *segment_open(struct translator *t, size_t arena);
struct segment *segment_with_room(struct translator *t, size_t arena, size_t ops);
bool segments_are_plenty(const struct translator *t);
void segments_forget(struct translator *t, const addr_t *sorted, size_t count);
void segments_drop_stale_regions(struct translator *t);
struct emitter emitter_for(const struct translator *t, struct segment *segment, size_t arena,
                           enum version version);

/* assemble.c: emits the translator's list. If it does not fit, the segment stays as it was. */
bool assemble(struct translator *t, const struct region *region, struct segment *segment,
              struct prologue prologue);
void assembly_free(struct assembly *assembly);

/* inline.c: changes the translator's list. */
void inline_callees(struct translator *t, struct module *module, size_t most_ops);
void inline_forget_callees(struct translator *t);

/* stubs.c: where the PLT stub at the address leads now; 0 if there is none, or it is not bound. */
addr_t stub_target(const struct translator *t, struct module *module, addr_t stub);

/* Has the stub's list fall off its end if it goes there. */
bool stub_expect(ir_list *list, addr_t target);

/* region.c: returns NULL, or the obstacle. */
const char *region_translate(struct translator *t, struct module *module, enum version version,
                             addr_t start, struct prologue prologue);

/* Likewise for a tool's copy of a block, which is only ever looked up. */
const char *region_translate_copy(struct translator *t, struct module *module, enum version version,
                                  addr_t key);

/* Returns the way in, or 0. */
addr_t region_translate_remainder(struct translator *t, struct module *module, enum version version,
                                  struct foothold foothold);

/* footholds.c: takes what has been done off a list that starts with that block. */
bool foothold_cut(ir_list *list, struct foothold at);

/* Gives that block another address, so that no branch of the program leads to it. */
void foothold_stand_apart(ir_list *list, addr_t address);

/* translator.c: makes sure that a block starts at the address. */
struct entry *translate(struct translator *t, enum version version, addr_t pc,
                        struct prologue prologue, const char **obstacle);

/* ahead.c: expects what the region is waiting for. */
void look_ahead(struct translator *t, struct region *region, uint8_t foresight);
