/* A process's perf map and jitdump, read as they grow. */
#pragma once

#include "image/jit_names.h"
#include "target/maps.h"

struct jit_file {
    bool is_open;
    int fd;
    uint64_t offset;
    uint64_t last_hash; /* of the bytes just before that, which show if it is written anew */
};

/* All zero is new. */
struct jit_files {
    struct jit_file map;
    struct jit_file dump;
    pid_t own_pid; /* as the process knows it */
    uid_t owner;
    uint64_t started_at; /* in seconds since 1970 */
};

/* Adds what is new, some megabytes at most, and returns whether there may be more. It works after
 * the process's end, if it has been called before. */
bool jit_files_read(struct jit_files *files, const struct process *process, const struct maps *maps,
                    jit_name_list *out);
void jit_files_close(struct jit_files *files);
