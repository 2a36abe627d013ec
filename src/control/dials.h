/* The settings that can change while a recording runs. They mean what they do in struct settings.
 */
#pragma once

#include "base/core.h"

#include <stdatomic.h>

#define WHOLE_BUDGET 1000000
#define LEAST_BUDGET 100
#define MOST_CHECKS UINT64_C(1000000000000)

struct dials {
    uint64_t budget;
    uint64_t window;
    uint64_t every;
    uint64_t burst;
    uint64_t skip;
    uint64_t are_bursts_fixed;
};

/* Dials that one process writes and another reads. Either may die at any moment, so neither waits
 * for the other: there are two copies, and the version says which is whole. */
struct shared_dials {
    _Atomic uint64_t version; /* how often they have been stored */
    _Atomic uint64_t copies[2][sizeof(struct dials) / sizeof(uint64_t)];
};

struct settings;

struct dials dials_of(const struct settings *settings);
void dials_apply(struct dials dials, struct settings *settings);

void dials_store(struct shared_dials *shared, struct dials dials);
struct dials dials_load(const struct shared_dials *shared);
