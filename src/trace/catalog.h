/* All that a trace says apart from its paths and counts. Windows, gaps and losses are only summed
 * up, so the catalog grows with the code and threads that ran, not with how long they ran. All zero
 * is empty. Add every chunk of records, call catalog_finish once, then read it. */
#pragma once

#include "trace/blocks.h"
#include "trace/records.h"
#include "trace/spans.h"

/* A file of code, however often and wherever it was mapped. Its addresses are ELF addresses,
 * except that code with no file keeps its run-time addresses. */
struct binary {
    size_t index; /* in catalog.binaries */
    const char *path;
    const char *name;       /* the last part of the path */
    const char *build_id;   /* in hex; may be empty */
    struct spans symbols;   /* text: the mangled name */
    struct spans lines;     /* text: the file; number: the line */
    struct spans functions; /* number: the start of the function that this code belongs to */
};

/* A build id as struct binary has it. The caller frees it. */
char *build_id_text(struct bytes build_id);

struct location {
    const struct binary *binary; /* never NULL */
    addr_t address;
};

struct catalog_module {
    struct catalog_space *space;
    struct binary *binary;
    struct range range;
    uint64_t bias; /* run-time address minus the binary's */
};

/* The code of a process, and of those that share it. */
struct catalog_space {
    struct blocks blocks;
    VEC(const struct catalog_module *) modules;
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

struct catalog {
    bool skips_names; /* set beforehand: symbols, lines and functions are checked, and not kept */
    bool has_recording;
    bool has_cost;
    bool has_ending;
    struct trace_recording recording;
    struct trace_cost cost; /* the latest */
    struct trace_ending ending;

    /* In the order of their records. */
    VEC(struct catalog_process *) processes;
    VEC(struct catalog_space *) spaces;
    VEC(struct catalog_thread *) threads;
    VEC(struct binary *) binaries;
    struct binary unknown; /* for addresses outside every module; not among the binaries */

    uint64_t windows;
    uint32_t last_window;
    uint64_t window_time;
    uint64_t max_pause;
    struct trace_pauses pauses;
    uint64_t last_time; /* the latest in any record */
    struct reasons gaps;
    struct reasons losses;

    struct map process_ids;
    struct map thread_ids;
    struct map module_ids;
    struct map binary_identities;
    struct map texts; /* owns each text once, by hash */
    uint64_t memory;  /* roughly what the tables take */
};

/* Returns false at a record that makes no sense, or when there is more than memory should hold.
 * Records before that one are kept. */
MUST_USE bool catalog_add(struct catalog *catalog, struct bytes records);
void catalog_finish(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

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
