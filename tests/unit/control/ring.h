/* A made-up thread that writes to its ring as translated code and the runtime would. */
#pragma once

#include "fenced.h"
#include "story.h"

#include "control/path.h"

struct ring {
    struct slot_handle *slot;
    uint64_t *random;
    struct story story; /* all that it has done */
    bool is_recording;  /* else it is between bursts */
    bool is_dropping;
    uint32_t head;
    uint64_t cursor; /* this and the following are offsets in the slot */

    /* Where it has written since it entered. */
    VEC(uint64_t) tags;       /* of all steps and marks */
    VEC(uint64_t) last_marks; /* of those that end a chunk */
};

/* Starts to record at the tail of a prepared slot, and returns at which address. */
addr_t ring_enter(struct ring *ring);

/* Writes up to this many whole chunks, as far as there is room, and a part of the next. */
void ring_run(struct ring *ring, uint32_t chunks);

/* Halts at the end of a window, perhaps in the middle of writing a step. */
struct path_end ring_halt(struct ring *ring);

/* Whether all that it wrote has been zeroed again. */
bool ring_is_wiped(const struct ring *ring);

void ring_drop(struct ring *ring);
