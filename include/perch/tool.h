/* A tool is a shared object that perch's controller loads: perch run -t ./tool.so.
 *
 * All of it but its handlers runs there, with the C library at hand, and never in two threads at
 * once. The target may be waiting, so callbacks should be short. A function that is misused does
 * nothing, and ends the run with an error. */
#ifndef PERCH_TOOL_H
#define PERCH_TOOL_H

#include <perch/flow.h>
#include <perch/probe.h>
#include <perch/shadow.h>

/* The tool defines this. It is called before any process is touched. */
PERCH_API void perch_tool_start(void);

/* The value of `-t TOOL,NAME=VALUE`; "" for a name alone, and NULL if it is not given. An option
 * that perch_tool_start does not ask for is an error. */
PERCH_API const char *perch_option(const char *name);

/* That is the last, if it is given several times. This gives each, from 0. */
PERCH_API const char *perch_option_at(const char *name, size_t index);

/* Ends the run: perch detaches, and then prints the cause and the remedy, which may be NULL. */
PERCH_API void perch_fail(const char *remedy, const char *cause_format, ...)
    __attribute__((format(printf, 2, 3)));

/* Ends it with no error. */
PERCH_API void perch_stop(void);

/* perch will exit with this, from 1 to 255, and not with its command's status. */
PERCH_API void perch_set_exit_status(int status);

/* With control characters and invalid UTF-8 as \xNN. It lasts for the next seven calls. */
PERCH_API const char *perch_escape(const char *text);

/* "x86_64" or "aarch64", and the name of one of its system calls or NULL. */
PERCH_API const char *perch_cpu(void);
PERCH_API const char *perch_syscall_name(uint64_t number);

enum perch_age {
    PERCH_UNDER_WAY = 0,
    PERCH_FRESH_FROM_EXEC = 1,
    PERCH_FRESH_FROM_FORK = 2,
};

enum perch_event_kind {
    PERCH_EVENT_ATTACH = 1, /* to an address space; `number` is a perch_age */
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

    /* These come only with perch_need_everything. */
    PERCH_EVENT_GAP = 13,            /* the thread runs unseen for a while, from `address` */
    PERCH_EVENT_SIGNAL_HANDLER = 14, /* one starts; its frame is `number` bytes at `address` */
    PERCH_EVENT_SIGNAL_RETURN = 15,
    PERCH_EVENT_BAD_ACCESS = 16, /* to an unmapped `address`, with `registers` and `access` */
    PERCH_EVENT_LEAVING = 17,    /* perch is about to leave all processes: see perch_linger */

    /* Before a process ends or perch leaves it, all its threads wait while these two come. The
     * first is for each thread with known `registers`, and has its stack pointer as `address`. */
    PERCH_EVENT_THREAD_HELD = 18,
    PERCH_EVENT_LAST_LOOK = 19, /* `number` is 1 if the process is ending */
};

/* Later releases may add kinds, and members at the end. */
struct perch_event {
    uint32_t kind;
    int32_t tid;                   /* or 0 */
    struct perch_process *process; /* NULL at the end */
    struct perch_module *module;
    uint64_t number;
    perch_addr address;
    const uint64_t *registers; /* 32, as in struct perch_state */
    const struct perch_access *access;
    const perch_addr *backtrace; /* with an access: the PC, return addresses, and then 0 */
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

/* For a tool that must miss nothing. Windows, bursts and budgets are then refused. */
PERCH_API void perch_need_everything(void);

/* Allows perch_hide_call, and implies the above. */
PERCH_API void perch_on_hidden_return(perch_handler *handler);

/* Has the callback called at this period. A tool may have several. */
PERCH_API void perch_every(uint64_t nanoseconds, void (*callback)(void *), void *context);

/* Zeroed memory that the controller shares with handlers and operations in all processes, once for
 * each tool. It takes room as it is touched. The targets can write it, so check what it holds. */
PERCH_API void *perch_shared_new(size_t size);

/* The same for each process by itself. */
PERCH_API void perch_process_data_new(size_t size);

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

/* An instruction's access to data. */
struct perch_reference {
    perch_addr pc;
    perch_addr address;
};

/* Adds some of a thread's to the trace, in their order, for `perch report --streams`. */
PERCH_API void perch_trace_references(int tid, const struct perch_reference *references,
                                      size_t count);

/* A counter has a part in each thread, so counting is exact and needs no lock. The same name gives
 * the same counter, which perch prints at the end; NULL gives a new one. There are 524,287. */
PERCH_API perch_counter_id perch_counter(const char *name);

/* The controller's view of those two, which the target can write too. NULL before the first thread
 * has started, and after the thread's end or the detach. */
PERCH_API void *perch_data_of_process(const struct perch_process *process);
PERCH_API void *perch_data_of_thread(int tid, perch_thread_data_id data);

/* From PERCH_EVENT_LEAVING on: perch stays for so long from now, within a second in all. */
PERCH_API void perch_linger(uint64_t nanoseconds);

/* So far, in all threads. */
PERCH_API uint64_t perch_counter_total(perch_counter_id counter);

#endif
