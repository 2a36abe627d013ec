/* A tool is a shared object that perch's controller loads: perch run -t ./tool.so.
 *
 * All of it but its handlers runs there, with the C library at hand, and never in two threads at
 * once. The target may be waiting, so callbacks should be short. A function that is misused does
 * nothing, and ends the run with an error. */
#ifndef PERCH_TOOL_H
#define PERCH_TOOL_H

#include <perch/probe.h>

/* The tool defines this. It is called before any process is touched. */
PERCH_API void perch_tool_start(void);

/* The value of `-t TOOL,NAME=VALUE`; "" for a name alone, and NULL if it is not given. An option
 * that perch_tool_start does not ask for is an error. */
PERCH_API const char *perch_option(const char *name);

/* Ends the run: perch detaches, and then prints the cause and the remedy, which may be NULL. */
PERCH_API void perch_fail(const char *remedy, const char *cause_format, ...)
    __attribute__((format(printf, 2, 3)));

/* Ends it with no error. */
PERCH_API void perch_stop(void);

/* With control characters and invalid UTF-8 as \xNN. It lasts for the next seven calls. */
PERCH_API const char *perch_escape(const char *text);

/* "x86_64" or "aarch64", and the name of one of its system calls or NULL. */
PERCH_API const char *perch_cpu(void);
PERCH_API const char *perch_syscall_name(uint64_t number);

enum perch_event_kind {
    PERCH_EVENT_ATTACH = 1, /* to an address space, so also after an exec */
    PERCH_EVENT_DETACH = 2,
    PERCH_EVENT_WINDOW_OPEN = 3, /* `number` counts from 1 */
    PERCH_EVENT_WINDOW_CLOSE = 4,
    PERCH_EVENT_THREAD_START = 5, /* or perch first meets it */
    PERCH_EVENT_THREAD_END = 6,   /* or perch leaves it */
    PERCH_EVENT_FORK = 7,         /* `number` is the child's pid */
    PERCH_EVENT_EXEC = 8,
    PERCH_EVENT_MODULE_LOAD = 9, /* before its code runs, if that is in a window */
    PERCH_EVENT_MODULE_UNLOAD = 10,
    PERCH_EVENT_SIGNAL = 11, /* `number` is about to be delivered, at `address` */
    PERCH_EVENT_END = 12,    /* perch has left all processes, and all records have come */
};

/* Later releases may add kinds, and members at the end. */
struct perch_event {
    uint32_t kind;
    int32_t tid;                   /* or 0 */
    struct perch_process *process; /* NULL at the end */
    struct perch_module *module;
    uint64_t number;
    perch_addr address;
};

struct perch_record {
    uint32_t kind;
    uint32_t size; /* in bytes */
    const uint64_t *words;
};

/* Some of one thread's records, in its order. The target could have made them up. */
struct perch_batch {
    struct perch_process *process;
    int64_t tid;
    size_t count;
    const struct perch_record *records;
};

/* All from here to the counters is for perch_tool_start. */
PERCH_API void perch_on_event(void (*callback)(const struct perch_event *));
PERCH_API void perch_on_records(void (*callback)(const struct perch_batch *));

/* Code is shown when it is translated, and that can happen again: ask for the same operations. */
PERCH_API void perch_on_block(void (*callback)(struct perch_block *));
PERCH_API void perch_on_insn(void (*callback)(struct perch_insn *));

/* Either may be NULL. The first sees and may change PERCH_SYSCALL_NUMBER and the arguments. The
 * second has PERCH_RESULT, and the number as its perch_data; it does not run if the call never
 * returns, or in a child. */
PERCH_API void perch_on_syscall(perch_handler *before, perch_handler *after);

/* Has the callback called at this period. A tool may have several. */
PERCH_API void perch_every(uint64_t nanoseconds, void (*callback)(void *), void *context);

/* Zeroed memory that the controller shares with handlers and operations in all processes, once for
 * each tool. It takes room as it is touched. The targets can write it, so check what it holds. */
PERCH_API void *perch_shared_new(size_t size);

/* Zeroed memory for each thread; 256 KiB among all tools. */
PERCH_API perch_thread_data_id perch_thread_data_new(size_t size);

struct perch_trace_options {
    uint64_t size;        /* of this structure */
    const char *path;     /* NULL for perch.trace */
    uint64_t has_times;   /* of calls and returns */
    const char *function; /* trace only beneath those of this name */
    uint64_t slower_than; /* and keep only calls that take more nanoseconds */
};

/* Has every branch recorded in a trace, by code that perch weaves in after the tools' operations.
 */
PERCH_API void perch_trace_branches(const struct perch_trace_options *options);

/* A counter has a part in each thread, so counting is exact and needs no lock. The same name gives
 * the same counter, which perch prints at the end; NULL gives a new one. There are 524,287. */
PERCH_API perch_counter_id perch_counter(const char *name);

/* So far, in all threads. */
PERCH_API uint64_t perch_counter_total(perch_counter_id counter);

#endif
