/* How often each branch went each way, merged over threads, processes and versions of the code. */
#pragma once

#include "profile/tally.h"
#include "trace/scan.h"

/* What a branch did. Unlike enum branch_kind, this tells the ways of a conditional apart. */
enum transfer {
    TRANSFER_TAKEN,
    TRANSFER_NOT_TAKEN,
    TRANSFER_JUMP,
    TRANSFER_CALL,
    TRANSFER_INDIRECT_JUMP,
    TRANSFER_INDIRECT_CALL,
    TRANSFER_RETURN,
    TRANSFERS
};

enum transfer transfer_of(const struct replayed_branch *branch);

/* "taken", "not-taken", "jump", "call", "ijump", "icall" or "return". */
const char *transfer_name(enum transfer transfer);

struct edge {
    struct edge_key {
        struct location from;
        struct location to;
        uint64_t transfer; /* enum transfer */
    } key;
    uint64_t count;
};

/* Code that ran straight through: from where one taken branch went, to the next taken branch.
 * What a stretch runs before its first taken branch, or after its last, is in no run.
 * For a trace of edges, see runs.h. */
struct run {
    struct run_key {
        const struct binary *binary;
        addr_t start;
        addr_t last; /* the address of the branch that ends it */
        uint64_t after_return;
    } key;
    uint64_t count;
};

/* How many more stretches began at a place than ended there. */
struct entry_balance {
    struct location key;
    int64_t count;
};

/* Where the reader has asked only for some code, it has the edges from or to that, and its totals
 * count those from it. */
struct profile {
    VEC(struct edge) edges; /* sorted by source, then by destination */
    VEC(struct run) runs;   /* likewise */
    VEC(struct entry_balance) entries;
    uint64_t branches;
    uint64_t by_transfer[TRANSFERS];
    uint64_t *by_thread;  /* by the thread's index */
    uint64_t *by_binary;  /* by the index of the source's binary */
    struct map by_window; /* by its number; only for paths */
    struct scan_totals totals;
    double scale;   /* see scale.h */
    double overlap; /* with a full trace, as convergence.h estimates it; NAN if it cannot */
};

/* The profile points into the trace's catalog. Segments that do not replay add nothing. */
struct profile *profile_count(struct trace *trace);
void profile_drop(struct profile **profile);

/* The index of the first edge whose source is not before the location. */
size_t profile_first_edge(const struct profile *profile, struct location from);

/* Those from the start up to the end, in one binary. */
#define each_edge(edge, profile, start, end)                                                    \
    for (const struct edge *edge = (profile)->edges.items + profile_first_edge(profile, start); \
         edge < (profile)->edges.items + (profile)->edges.count &&                              \
         edge->key.from.binary == (start).binary && edge->key.from.address < (end);             \
         edge++)

/* These change only the time and memory that counting takes. */
struct profile_effort {
    size_t threads;
    size_t max_strides; /* for each thread; see strides.h */
};

struct profile *profile_count_with(struct trace *trace, struct profile_effort effort);
