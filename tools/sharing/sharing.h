/* Cache contention, from who holds each line.
 *
 * A shadow has for each line the set of threads that may read it, and the one that may write it.
 * The inline code only checks that. A line that has changed hands a few times is *watched*: nobody
 * has rights to it, so that each access is seen, with its bytes. */
#pragma once

#include "../heap/frames.h"

enum {
    LINE_SIZE = 64,
    TAGS = 32, /* of threads; more than these share them */
    MOST_LINES = 1 << 15,
};

/* A line's rights have the readers' tags in their low half, and the writer's in the high one. */
#define ALL_RIGHTS UINT64_MAX

struct common_ground {
    perch_shadow_id rights;
    perch_shadow_id history; /* how often a line has changed hands, or above that its number */
    perch_shadow_id index;
    perch_thread_data_id thread;
};

struct sharing_thread {
    uint64_t to_read; /* its bits in the rights */
    uint64_t to_write;
};

/* One access, as one side of a conflict. */
struct party {
    perch_addr pc;
    uint64_t bytes; /* a set, of the line's */
    int64_t tid;
};

enum record_kind {
    RECORD_MISS,
    RECORD_INVALIDATION,
    RECORD_OWNER,
};

/* The cause writes. An invalidation takes the victim's line, and a miss is its next access. */
struct conflict {
    perch_addr line;
    struct party cause;
    struct party victim;
    uint32_t weight; /* how many it stands for */
    uint32_t is_true;
};

/* The block that a thread has touched in a line. */
struct ownership {
    perch_addr address;
    struct found_block found;
};

struct watched_line {
    _Atomic bool is_locked;
    _Atomic bool is_resting; /* all have rights, until the controller takes them back */
    perch_addr address;
    uint32_t holders;
    uint32_t known;  /* have held it */
    uint32_t calm;   /* accesses since it last changed hands */
    uint32_t weight; /* 0 for 1 */
    uint64_t visits;
    uint64_t woken_at;
    uint64_t burst_time;
    uint64_t rested_at;
    struct holder {
        struct party latest; /* with all the bytes that it has touched since it got the line */
        uint64_t stale;      /* that others have written since it lost the line */
        struct party cause;
        struct conflict miss; /* false so far; its weight is 0 if there is none */
    } by_tag[TAGS];
};

struct sharing_process {
    _Atomic uint32_t line_count;
    _Atomic uint64_t resting[MOST_LINES / 64]; /* a set */
    struct depot depot;
    struct watched_line lines[MOST_LINES];
};

HANDLER_INLINE const struct common_ground *ground_of(const struct perch_state *state)
{
    return perch_shared(state);
}

/* coherence.c: the handler for an access with no right. It has the address, and this code. */
PERCH_HANDLER void take_line(struct perch_state *state);

HANDLER_INLINE uint64_t access_code(uint32_t size, bool writes)
{
    return (uint64_t)size << 1 | writes;
}

/* allocations.c */
void allocations_follow(void);

/* report.c */
struct report_options {
    uint64_t top;
    uint64_t least;
    bool as_json;
};

void report_records(const struct perch_batch *batch);
void report_overflow(void);
void report_print(struct report_options options);
