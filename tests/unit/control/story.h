/* What one thread did, in a form that is the same however it was cut into chunks and segments. */
#pragma once

#include "../trace/support.h"

struct story {
    struct wire_out events;
    uint64_t overflows; /* losses to a full ring */
    uint64_t corruptions;
};

void story_begin(struct story *story, addr_t pc, enum trace_edge edge);
void story_end(struct story *story, addr_t pc, enum trace_edge edge);
void story_outcome(struct story *story, enum step_tag outcome);
void story_target(struct story *story, addr_t target);

/* The trace must be whole, and its segments must join. It needs no code. */
struct story story_read(const struct scratch *file);
void story_drop(struct story *story);

void assert_same_story(const struct story *a, const struct story *b);
