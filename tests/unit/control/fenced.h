/* A cache with no target, whose data file can be touched only where a test allows it. */
#pragma once

#include "chance.h"

#include "cache/slots.h"

enum {
    FENCED_SLOTS = 4
};

struct slots *fenced_slots_new(void);
void fenced_slots_drop(struct slots **all);

/* Makes a slot's struct and these offsets in it accessible, and all else in the file not. */
void fence_in(const struct slots *all, const struct slot_handle *slot, struct range offsets);

#define RING_OFFSETS ((struct range){SLOT_RING, SLOT_VOID})

static inline uint8_t *slot_bytes(const struct slot_handle *slot, uint64_t offset)
{
    return (uint8_t *)slot->shared + (ptrdiff_t)offset;
}

bool is_zero(const uint8_t *memory, size_t size);
