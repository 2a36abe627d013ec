/* All that a trace says apart from its paths and counts. Windows, gaps and losses are only summed
 * up, so the catalog grows with the code and threads that ran, not with how long they ran. All zero
 * is empty. Add every chunk of records, call catalog_finish once, then read it. */
#pragma once

#include "base/texts.h"
#include "trace/binary.h"
#include "trace/blocks.h"
#include "trace/layers.h"

struct catalog_module {
    struct catalog_space *space;
    struct binary *binary;
    struct range range;
    uint64_t bias; /* run-time address minus the binary's */
    bool is_generated;
};

/* The code of a process, and of those that share it. */
struct catalog_space {
    struct blocks blocks;
    VEC(const struct catalog_module *) modules;
    struct layers layers;
};

struct catalog_process {
    uint32_t pid;
    const char *command;
    struct catalog_space *space;
};

struct catalog_thread {
    size_t index; /* in catalog.threads */
    const struct catalog_process *process;
    uint32_t tid;
    const char *name; /* its last */
    bool is_left_out; /* by the reader */
};

struct reason {
    const char *name;
    uint64_t count;
    uint64_t time;
};

struct reasons {
    VEC(struct reason) all;
    struct map positions; /* by the name's address, counting from 1 */
};

/* How much is kept. The rest is only checked, which is quicker. */
enum detail {
    DETAIL_COUNTS,
    DETAIL_NAMES, /* symbols, lines and functions too */
    DETAIL_CODE,  /* and each binary's blocks, and a list of the windows */
};

struct catalog {
    enum detail detail; /* set beforehand */
    uint32_t version;   /* the file's, likewise */
    bool has_recording;
    bool has_cost;
    bool has_ending;
    struct trace_recording recording;
    struct trace_cost cost; /* the latest */
    struct trace_ending ending;
    struct trace_sum sum; /* all zero in a recording */

    /* In the order of their records. */
    VEC(struct catalog_process *) processes;
    VEC(struct catalog_space *) spaces;
    VEC(struct catalog_thread *) threads;
    VEC(struct binary *) binaries;
    struct binary unknown; /* for addresses outside every module; not among the binaries */

    uint64_t windows;
    uint32_t last_window;
    uint64_t window_time;
    double recorded_time; /* the part of that in bursts, if there are any */
    VEC(struct trace_window) window_list;
    uint64_t max_pause;
    struct trace_pauses pauses;
    uint64_t last_time; /* the latest in any record */
    struct reasons gaps;
    struct reasons losses;

    VEC(struct catalog_module *) layers;
    struct map process_ids;
    struct map thread_ids;
    struct map module_ids;
    struct map binary_identities;
    struct texts texts;
    uint64_t memory; /* roughly what the other tables take */

    struct range wanted_time; /* all of it, unless the reader says otherwise */
};

/* Returns false at a record that makes no sense, or when there is more than memory should hold.
 * Records before that one are kept. */
MUST_USE bool catalog_add(struct catalog *catalog, struct bytes records);
void catalog_finish(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

/* One more like that of generated code, with a binary of its own. */
const struct catalog_module *catalog_add_layer(struct catalog *catalog,
                                               const struct catalog_module *first);

static inline double burst_share(uint64_t burst, uint64_t skip)
{
    return burst ? (double)burst / ((double)burst + (double)skip) : 1;
}

static inline struct location module_locate(const struct catalog_module *module, addr_t address)
{
    return (struct location){module->binary, address - module->bias};
}

static inline struct location block_locate_branch(const struct linked_block *block)
{
    return module_locate(block->module, block_branch_address(block));
}

/* Where a run-time address lies. `block` is the one there, or NULL if none was described. */
struct location catalog_locate(const struct catalog *catalog, const struct catalog_space *space,
                               const struct linked_block *block, addr_t address);
