/* The segments of a call that is under way, until it is known whether the call was slow. Most are
 * dropped, so their steps are only copied, and not yet packed. */
#pragma once

#include "control/recorder.h"

struct holdback {
    /* For each segment its steps, with the stamps among them, and its callers. */
    VEC(uint8_t) bytes;
    VEC(struct held_segment {
        struct trace_segment segment;
        size_t steps_end;
        size_t end;
    }) segments;
    uint64_t since; /* when the first was held */
};

void holdback_free(struct holdback *held);

/* As trace_write_steps, trace_discard_steps and trace_write_segment. */
size_t holdback_add_steps(struct holdback *held, struct bytes steps);
void holdback_discard_steps(struct holdback *held);
void holdback_add_segment(struct holdback *held, struct recorder *recorder,
                          const struct trace_segment *segment);

/* Writes them, or drops them. */
void holdback_settle(struct holdback *held, struct recorder *recorder, bool is_kept);
