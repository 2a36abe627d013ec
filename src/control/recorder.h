/* Describes processes, threads and code to the trace. */
#pragma once

#include "arch/ticks.h"
#include "base/histogram.h"
#include "base/map.h"
#include "control/namer.h"
#include "control/settings.h"
#include "trace/wire.h"
#include "translate/translator.h"

struct recorder {
    struct trace_writer *writer;
    struct namer *namer;
    struct progress *progress;
    enum tool tool;
    uint64_t slower_than;
    bool has_tools;
    uint64_t counted;    /* branches, under TOOL_EDGES */
    uint32_t process_id; /* the latest of each */
    uint32_t thread_id;
    uint32_t module_id;
    struct histogram pauses;
    struct map thread_ids; /* the latest, by tid */
    struct map pids;       /* a set */
    struct map regions;    /* another, of those written: eviction has some translated again */
    VEC(struct trace_block) blocks;
    struct ticks ticks;
    struct wire_series stamps; /* of the segment under way */
};

/* Takes over the descriptor. */
MUST_USE struct error *recorder_open(int fd, const char *path, const struct settings *settings,
                                     struct progress *progress, struct recorder *out);
MUST_USE struct error *recorder_close(struct recorder *recorder, const char *reason);

/* An address space of a process, which the trace hears of when it is first used. */
struct subject {
    const struct process *process;
    uint32_t id;
    uint32_t code_of; /* another, whose cache it shares; or 0 */
};

uint32_t recorder_add_subject(struct recorder *recorder, struct subject *subject);
void recorder_add_module(struct recorder *recorder, struct subject *subject, struct module *module);
void recorder_add_region(struct recorder *recorder, const struct module *module, addr_t function,
                         const ir_list *list);

/* Names the code that a thread will return to, which may never be translated. */
void recorder_add_caller(struct recorder *recorder, const struct module *module, addr_t pc);

/* Gives the thread an id if `id` is 0, and notes its present name. */
void recorder_name_thread(struct recorder *recorder, struct subject *subject, pid_t tid,
                          uint32_t *id);

/* A stamp is for the segment under way, whose time becomes that of its last one. */
void recorder_add_stamp(struct recorder *recorder, uint64_t ticks);
void recorder_add_segment(struct recorder *recorder, struct trace_segment *segment);

void recorder_update_progress(struct recorder *recorder);

/* Something for the user to know, which does not end the recording. */
PRINTF_LIKE(2, 3) void recorder_notice(struct recorder *recorder, const char *format, ...);
