/* The part of memcheck that runs in the controller. */
#pragma once

#include "../heap/frames.h"
#include "checker.h"

/* The controller's own copy of what it has told the targets, and the options. */
struct memcheck {
    struct common_ground *ground;
    perch_shadow_id marks;
    perch_shadow_id index;
    perch_thread_data_id thread;
    bool tracks_definedness;
    bool checks_leaks;
    bool minds_possible_leaks;
    bool as_json;
    bool makes_suppressions;
    uint64_t quarantine; /* 0 for the usual size */
};

extern struct memcheck memcheck;

/* instrument.c */
void instrument(struct perch_block *block);

/* hooks.c */
struct hook {
    const char *name;
    uint64_t value; /* its kind and traits */
    struct perch_module *module;
};

/* What is special about a module. */
struct standing {
    bool is_loader;
    bool is_libc;
};

void hooks_add_module(struct perch_module *module);
bool hooks_have_allocator(const struct perch_process *process);

/* NULL if no function that is hooked starts there. */
const struct hook *hook_at(const struct perch_process *process, perch_addr address);

/* Adds the call of its handler. */
void hook_insert(const struct hook *hook, struct perch_insn *insn);
struct standing standing_of(struct perch_module *module);

/* report.c */
struct amount {
    uint64_t bytes;
    uint64_t blocks;
};

struct error {
    enum fault fault;
    int pid;
    int tid; /* or 0 */
    uint32_t size;
    uint64_t count;
    struct frames stack;
    const char *function; /* these two for a system call */
    const char *parameter;

    perch_addr address;
    const char *variable;
    struct found_block near;
    struct frames allocated;
    struct frames freed;

    struct amount lost;
    uint64_t lost_through; /* bytes that only these blocks lead to */
    bool is_suppressed;
};

void report_complaint(const struct perch_process *process, int tid,
                      const struct complaint *complaint);
void report_bad_access(const struct perch_event *event);
void report_leak(const struct perch_process *process, struct error leak, uint32_t stack);
void report_reachable(struct amount amount);
void report_note(const struct perch_process *process, const char *note);

/* Takes the counts of a process that is being left. */
void report_counts(const struct perch_process *process);

/* Returns how many errors count against the program. */
size_t report_end(void);

/* suppressions.c */
void suppressions_read(const char *path);
bool suppressions_match(const struct error *error);
void suppression_print(const struct error *error);

/* leaks.c: each thread's registers come first. */
void leaks_note_thread(const struct perch_event *event);
void leaks_find(const struct perch_process *process, bool is_ending);

/* pointers.c: whether one into the middle of a block is how some language keeps the whole. */
bool points_to_whole(const struct perch_process *process, perch_addr start, uint64_t size,
                     uint64_t offset);
