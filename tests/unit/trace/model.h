/* A random program, run one instruction at a time, as the truth to hold traces against.
 * Two processes map its two binaries at different addresses, and one binary changes midway.
 * With an odd seed, a third process shares the code of the first. */
#pragma once

#include "support.h"

enum {
    MODEL_THREADS = 3,
    MODEL_FIRST_TID = 101,
};

struct model {
    struct wire_out dumps[MODEL_THREADS]; /* what `perch dump --raw` should print */
    struct map edges;                     /* counts by model_key(from, to, transfer) */
    struct map runs;                      /* counts by model_key(start, last, after_return) */
    uint64_t branches[MODEL_THREADS];
    uint64_t steps;
    uint64_t stretches;
};

/* The two binaries have different ELF addresses, so those alone tell locations apart. */
uint64_t model_key(addr_t first, addr_t second, uint64_t detail);

/* Writes the trace of a program and its run, both chosen by the seed. */
struct model model_record(const struct scratch *scratch, uint64_t seed, size_t segments,
                          size_t max_instructions_each);

/* The same program and run, as a trace of edges. */
struct model model_record_edges(const struct scratch *scratch, uint64_t seed, size_t segments,
                                size_t max_instructions_each);
void model_drop(struct model *model);

/* The dumps of all threads. The caller frees it. */
char *model_dump(const struct model *model);
