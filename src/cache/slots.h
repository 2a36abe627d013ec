/* The controller's side of the threads' slots. The target can write all that is in one. */
#pragma once

#include "cache/cache.h"

/* A slot, with what the controller must know of it for sure. */
struct slot_handle {
    struct slot *shared; /* NULL for none */
    addr_t address;      /* in the target */
    uint32_t index;
    uint32_t tail;
    uint32_t mark_count; /* in its copy */
    bool is_frugal;
};

/* False if all are taken. */
bool slot_take(struct slots *slots, struct slot_handle *out);

/* Also gives its memory back to the system. */
void slot_release(struct slots *slots, struct slot_handle *slot);

/* Readies the slot of a stopped thread, whose ring has been read, for it to enter the cache. */
void slot_prepare(const struct cache *cache, struct slot_handle *slot, pid_t tid);

/* Forgets all calls, or the one at a stack pointer, whose two words may be half written. */
void slot_clear_mirrors(const struct slot_handle *slot);
void slot_forget_call(const struct slot_handle *slot, addr_t sp);

/* These three are for TOOL_EDGES. */
static inline const uint64_t *slot_counters(const struct slot_handle *slot)
{
    return (const uint64_t *)((const char *)slot->shared + SLOT_COUNTERS);
}

static inline const struct pair *slot_pairs(const struct slot_handle *slot)
{
    return (const struct pair *)((const char *)slot->shared + SLOT_PAIRS);
}

void slot_clear_counts(const struct slot_handle *slot);

uint64_t slot_chunk_offset(const struct slot_handle *slot, uint32_t chunk);
void slot_clear_ring(const struct slot_handle *slot);

/* Hands the chunk at the tail back to the thread. */
void slot_advance_tail(struct slot_handle *slot);

void slot_answer(const struct slot_handle *slot, addr_t resume);

/* Asks the thread to start no system call. Returns whether it is in one, and which. */
bool slot_recall(const struct slot_handle *slot, struct syscall *call);
