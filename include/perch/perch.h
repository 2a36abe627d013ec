/* libperch: for programs that read traces and drive attachments. Tools include <perch/tool.h>.
 *
 * The library neither prints nor exits, except that it aborts with no memory. A handle is for one
 * thread at a time. Structures that the library gives may gain members at their end, and last as
 * long as their handle unless a visitor is given them. Text has control characters and invalid
 * UTF-8 as \xNN. Times are in nanoseconds. */
#ifndef PERCH_PERCH_H
#define PERCH_PERCH_H

#include <perch/base.h>

#define PERCH_MUST_USE __attribute__((warn_unused_result))

/* Such as "0.1.0". */
PERCH_API const char *perch_version(void);

/* A function that can fail returns NULL, or an error that its caller must free. */
struct perch_error;

PERCH_API const char *perch_error_cause(const struct perch_error *error);

/* "" if there is no advice to give. */
PERCH_API const char *perch_error_remedy(const struct perch_error *error);

/* This and the two functions that close a handle take NULL too. */
PERCH_API void perch_error_free(struct perch_error *error);

/* Reading traces */

struct perch_trace;

/* A file that is cut off or damaged is read as far as it is sound. */
PERCH_API PERCH_MUST_USE struct perch_error *perch_trace_open(const char *path,
                                                              struct perch_trace **out);
PERCH_API void perch_trace_close(struct perch_trace *trace);

struct perch_facts {
    const char *cpu;
    uint64_t start_time; /* since 1970 */
    uint64_t duration;
    uint64_t windows;
    uint64_t branches;
    uint64_t gaps;      /* how often a thread ran natively in a window */
    uint64_t losses;    /* places where data was dropped, by the recorder or since */
    double scale;       /* from counts to estimates for the whole duration; 1 for a full trace */
    uint32_t has_order; /* and not only counts */
    uint32_t is_complete;
};

/* The first call of this or of perch_trace_edges goes through the whole file, in several threads.
 */
PERCH_API const struct perch_facts *perch_trace_facts(struct perch_trace *trace);

/* A file of code, however often it was mapped. */
struct perch_traced_module {
    const char *path;
    const char *build_id; /* in hex; may be empty */
};

struct perch_traced_thread {
    int32_t pid;
    int32_t tid;
    const char *name;
    const char *command;
};

/* These two give NULL after the last. */
PERCH_API const struct perch_traced_module *perch_trace_module(const struct perch_trace *trace,
                                                               size_t index);
PERCH_API const struct perch_traced_thread *perch_trace_thread(const struct perch_trace *trace,
                                                               size_t index);

/* An address in a module's file. Outside every module, that is NULL and the address is as it ran.
 */
struct perch_location {
    const struct perch_traced_module *module;
    perch_addr address;
};

/* The demangled name of the function there, or "module+0x1234". `start` may be NULL. */
PERCH_API const char *perch_trace_function(struct perch_trace *trace,
                                           struct perch_location location, perch_addr *start);

/* The source file, or NULL if the trace has no line there. */
PERCH_API const char *perch_trace_line(struct perch_trace *trace, struct perch_location location,
                                       uint32_t *line);

enum perch_branch_kind {
    PERCH_BRANCH_TAKEN = 0, /* these two are conditional */
    PERCH_BRANCH_NOT_TAKEN = 1,
    PERCH_BRANCH_JUMP = 2,
    PERCH_BRANCH_CALL = 3,
    PERCH_BRANCH_INDIRECT_JUMP = 4,
    PERCH_BRANCH_INDIRECT_CALL = 5,
    PERCH_BRANCH_RETURN = 6,
};

struct perch_branch {
    const struct perch_traced_thread *thread;
    uint32_t kind;
    uint32_t is_first; /* of an unbroken stretch of its thread's path */
    struct perch_location from;
    struct perch_location to;
    perch_addr from_address; /* as it ran */
    perch_addr to_address;
};

/* Visits every branch in order, all of one thread and then the next, until `visit` returns false.
 * Fails for a trace that has only counts. */
PERCH_API PERCH_MUST_USE struct perch_error *
perch_trace_replay(struct perch_trace *trace, bool (*visit)(const struct perch_branch *, void *),
                   void *context);

struct perch_edge {
    struct perch_location from;
    struct perch_location to;
    uint64_t count; /* in all threads, as recorded */
    uint32_t kind;
    uint32_t unused;
};

/* Visits each way that a branch went, by module and address, until `visit` returns false. */
PERCH_API void perch_trace_edges(struct perch_trace *trace,
                                 bool (*visit)(const struct perch_edge *, void *), void *context);

/* Driving attachments
 *
 * Each is a child process, which runs the perch that $PERCH names, or else the one that was
 * installed with the library, or else the first in $PATH. It shares the caller's standard input,
 * output and error, and detaches if the caller dies. */

struct perch_attachment;

enum {
    PERCH_PERCENT = 10000 /* of a budget */
};

/* The members mean what the options of `perch record` and `perch run` do, with the same defaults.
 */
struct perch_attach_options {
    uint64_t size; /* of this structure */

    /* Either processes or a command, whose last word is followed by NULL. */
    const int32_t *pids;
    uint64_t pid_count;
    const char *const *command;
    uint64_t has_children;

    /* Each as for -t, and then NULL. With none, the branches are recorded. */
    const char *const *tools;
    const char *output; /* the trace, or what the tools print */
    uint64_t only_edges;
    uint64_t has_times;

    uint64_t duration;
    uint64_t is_full;
    uint64_t budget;
    uint64_t window;
    uint64_t every;
    uint64_t burst;
    uint64_t skip;
};

/* Returns once perch has attached, or has failed to. */
PERCH_API PERCH_MUST_USE struct perch_error *
perch_attach(const struct perch_attach_options *options, struct perch_attachment **out);

/* Stops it if need be, and waits. */
PERCH_API void perch_attachment_close(struct perch_attachment *attachment);

/* Up to half a second old. */
struct perch_progress {
    uint64_t has_ended;
    uint64_t elapsed;
    uint64_t windows;
    uint64_t threads;
    uint64_t gaps;
    uint64_t target_cpu;
    uint64_t cost; /* the CPU time of perch, and an estimate of what the target has lost */
};

/* Does not wait. The next call overwrites the result. */
PERCH_API const struct perch_progress *perch_attachment_poll(struct perch_attachment *attachment);

/* For poll or epoll: it turns readable at the end. */
PERCH_API int perch_attachment_descriptor(const struct perch_attachment *attachment);

/* As for `perch adjust`: a budget or a window replaces both, and zero leaves a dial alone. */
struct perch_dials {
    uint64_t size; /* of this structure */
    uint64_t budget;
    uint64_t window;
    uint64_t every;
    uint64_t burst;
    uint64_t skip;
};

PERCH_API PERCH_MUST_USE struct perch_error *
perch_attachment_adjust(struct perch_attachment *attachment, const struct perch_dials *dials);

/* Asks perch to detach, and does not wait. The target goes on, even if it is a command. */
PERCH_API void perch_attachment_stop(struct perch_attachment *attachment);

/* Waits for the end, and for a command's unless it was stopped. `status` may be NULL. It gets the
 * command's, as a shell gives it; or -1 if the caller ignores SIGCHLD or has reaped the child. */
PERCH_API PERCH_MUST_USE struct perch_error *
perch_attachment_wait(struct perch_attachment *attachment, int *status);

/* After the end: what perch would have warned of. NULL after the last. */
PERCH_API const char *perch_attachment_warning(const struct perch_attachment *attachment,
                                               size_t index);

#endif
