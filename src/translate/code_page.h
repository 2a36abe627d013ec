/* A page of generated code, as the translator has read it. generated.h tells what becomes of it. */
#pragma once

#include "base/vec.h"
#include "target/maps.h"

/* Why a page cannot change unseen, so that its translations need no checks. */
enum guard {
    GUARD_NONE,
    GUARD_PERMISSION, /* it is not writable */
    GUARD_BARRIER,
    GUARD_PROMISE, /* of perch/annotate.h */
    GUARD_SCREEN,
};

enum {
    LARGEST_PAGE = 64 << 10
};

struct code_change {
    struct range range;  /* from the first translated byte that changed to the last */
    uint32_t size;       /* how many did */
    uint32_t generation; /* that it began */
};

struct code_page {
    struct range range;
    uint8_t *copy;
    uint64_t inode;
    VEC(struct region *) regions;
    VEC(struct code_change) changes;

    enum guard guard;
    bool can_run;
    bool is_ajar; /* its guard is down for now, and its regions are suspended */
    bool has_barrier;
    bool wants_marks;
    bool is_queued;
    bool is_written; /* and the writer waits */
    bool must_loosen;
    bool must_renew;      /* all its code is to be translated again, in a new generation */
    uint32_t idle_writes; /* since its bytes last changed */
    uint64_t refused_until;
    uint64_t debt_until; /* runs ahead with each write */
    uint64_t due_at;     /* when to try for a guard */
    uint64_t wait;       /* before that, the next time */

    /* Sets, with a bit for each byte. The first two are NULL unless the guard is the screen. */
    uint8_t *screened; /* as in its sheets */
    uint8_t *loose;
    uint8_t translated[]; /* since it last changed */
};

/* NULL if it cannot be read. */
struct code_page *code_page_read(const struct process *process, const struct mapping *mapping,
                                 addr_t start, uint8_t *copy);
void code_page_free(struct code_page *page);

static inline size_t code_page_set_size(const struct code_page *page)
{
    return range_size(page->range) / 8;
}

/* These take the part of the range that is in the page. */
void code_page_add_to_set(const struct code_page *page, uint8_t *set, struct range range);
bool code_page_set_has_any(const struct code_page *page, const uint8_t *set, struct range range);

/* Code that may change must be readable, to check itself. */
bool code_can_run_in(const struct mapping *mapping);

/* A file can be written in many ways, and the heap or a stack can shrink with no call that perch
 * sees. */
bool code_can_be_guarded_in(const struct mapping *mapping);

static inline bool code_is_read_only_in(const struct mapping *mapping)
{
    return !mapping->writable && code_can_be_guarded_in(mapping);
}

static inline bool code_page_is_guarded(const struct code_page *page)
{
    return page->guard != GUARD_NONE && !page->is_ajar;
}
