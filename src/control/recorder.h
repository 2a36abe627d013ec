/* Describes processes, threads and code to the trace. */
#pragma once

#include "control/namer.h"
#include "control/settings.h"
#include "translate/translator.h"

struct recorder {
    struct trace_writer *writer;
    struct namer *namer;
    struct progress *progress;
    uint32_t process_id; /* the latest of each */
    uint32_t thread_id;
    uint32_t module_id;
    VEC(struct trace_block) blocks;
};

/* Takes over the descriptor. */
MUST_USE struct error *recorder_open(int fd, const char *path, const struct settings *settings,
                                     struct progress *progress, struct recorder *out);
MUST_USE struct error *recorder_close(struct recorder *recorder, uint64_t max_pause,
                                      const char *reason);

/* Threads and modules belong to the process that was added last. */
void recorder_add_process(struct recorder *recorder, const struct process *process);
void recorder_add_module(struct recorder *recorder, const struct process *process,
                         struct module *module);
void recorder_add_region(struct recorder *recorder, const struct module *module,
                         uint32_t generation, addr_t function, const ir_list *list);

/* Gives the thread an id if `id` is 0, and notes its present name. */
void recorder_name_thread(struct recorder *recorder, const struct process *process, pid_t tid,
                          uint32_t *id);

void recorder_update_progress(struct recorder *recorder);
