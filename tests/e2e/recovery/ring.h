/* Holds the steps in a thread's ring against the reference path. */
#pragma once

#include "cache/slots.h"
#include "reference.h"

struct ring {
    const struct reference *reference;
    struct slot_handle *slot;
    addr_t start;      /* of the steps since the last mark */
    size_t step_bytes; /* how much of the reference path lies before that */
    size_t stamps;     /* likewise */
    bool is_recording;
    bool has_stamps; /* only in a run that fills no chunk and has no bursts */
};

/* Empties the ring of a prepared slot, for a thread that enters at this moment. */
struct ring ring_begin(const struct reference *reference, struct slot_handle *slot,
                       const struct moment *now);

/* NULL, or how the ring differs from the path so far. It drains whole chunks, and must see each
 * mark at the moment when it is put. */
const char *ring_difference(struct ring *ring, const struct moment *now, addr_t cursor,
                            uint8_t point_flags);

/* Skips to where the chunk is full, since stepping there would take minutes. Returns the cursor. */
addr_t ring_fill_chunk(struct ring *ring, const struct moment *now, addr_t cursor);
