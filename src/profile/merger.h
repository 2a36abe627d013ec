/* Adds up profiles, and writes the sum as a trace of edges with one process and one thread.
 * Each module has a range of addresses of its own there. All zero is empty. */
#pragma once

#include "base/error.h"
#include "profile/tree.h"

struct merged {
    TALLY(struct edge) edges;
    struct tree tree; /* only its nodes' keys and calls, and its work */
};

struct merger {
    VEC(struct binary *) binaries;
    struct map by_identity;
    struct texts texts;
    struct binary unknown;
    struct merged recorded;
    struct merged estimated;
    bool has_stacks;

    uint64_t recordings;
    uint64_t lost;
    struct range time; /* since 1970 */
    double branches;
    double scaled_branches;
};

/* What tells the code of a binary from other code, on any host. `origin` tells recordings apart,
 * for code that has no file. The caller frees it. */
char *binary_identity(const struct binary *binary, uint64_t origin);
uint64_t identity_fingerprint(const char *identity);

/* Tells a recording from any other, but not from a copy. */
uint64_t trace_origin(const struct trace *trace);

/* The one with this identity, which may be new and have no name yet. */
struct binary *merger_binary(struct merger *merger, const char *identity);

/* Gives it the names of the model, unless it has some, and adds the model's mapping. */
void merger_describe(struct merger *merger, struct binary *binary, const struct binary *model);

/* NULL if there is none. */
struct binary *merger_find_binary(struct merger *merger, const char *identity);

struct merger_source {
    uint64_t recordings;
    uint64_t lost;
    struct range time;
    double branches;
    double scale;
};

void merger_add_source(struct merger *merger, struct merger_source source);

struct merger_source merger_source_of(const struct trace *trace, const struct profile *profile);

/* All of a trace that was opened with DETAIL_CODE. */
void merger_add_trace(struct merger *merger, struct trace *trace, const struct profile *profile);

/* Takes over the descriptor. */
MUST_USE struct error *merger_write(struct merger *merger, int fd, const char *path);
void merger_drop(struct merger *merger);
