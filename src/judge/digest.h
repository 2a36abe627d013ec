/* The samples of a tick, added up for each function and each component of the kernel. */
#pragma once

#include "judge/journal.h"

/* Time of one activity, either in a component, or in a function and all that it calls. */
struct suspect {
    uint32_t function; /* 0 for a component */
    uint8_t component;
    uint8_t activity;
};

static inline uint64_t suspect_key(struct suspect suspect)
{
    return (uint64_t)suspect.function << 16 | (uint64_t)suspect.component << 8 | suspect.activity;
}

static inline struct suspect suspect_of(uint64_t key)
{
    return (struct suspect){(uint32_t)(key >> 16), (uint8_t)(key >> 8), (uint8_t)key};
}

struct digest {
    struct journal_tick tick; /* with samples of its own, and one more for the run queue */
    struct map times;         /* by suspect */
};

struct digest digest_of(const struct journal *journal, const struct journal_tick *tick);
void digest_free(struct digest *digest);

/* The average number of threads that the suspect had. */
double digest_load(const struct digest *digest, struct suspect suspect);

bool sample_involves(const struct journal *journal, const struct journal_sample *sample,
                     struct suspect suspect);

/* Adds the sample's time for each suspect that it involves. */
void sample_add_to(const struct journal *journal, const struct journal_sample *sample,
                   struct map *times);

/* Ticks that are judged together, oldest first. */
struct stretch {
    const struct digest *digests;
    size_t count;
};

uint64_t stretch_length(struct stretch stretch);
double stretch_load(struct stretch stretch, struct suspect suspect);
