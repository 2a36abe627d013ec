/* Follows each thread's call stack through a trace of paths.
 *
 * A stretch starts from the callers that the recorder found. Where those are missing, or where the
 * program changes stacks, the outermost frame is one of an unknown function.
 * - A jump to another function adds a *tail* frame, which ends with the frame below it.
 * - An indirect jump or return into the middle of a function further out, as by longjmp or a throw,
 * ends the frames above.
 * - A PLT stub's frame gives way to that of the function behind it. */
#pragma once

#include "profile/names.h"
#include "trace/scan.h"

struct frame {
    struct location function; /* its start; address 0 of catalog.unknown if that is unknown */
    struct location site;     /* the last byte of the branch that made it; all zero at the bottom */
    addr_t returns_to;
    uint64_t since; /* by the stamps; 0 until there has been one in it */
    uint32_t mark;  /* the visitor's own */
    bool is_tail;
    bool is_stub;
    bool may_hide_caller; /* so `returns_to` may be that of its caller */
    bool was_entered;     /* while recording, and not before */
    bool is_wanted;       /* it is of a function that the reader wants, or has such a caller */
};

struct stacks_visitor {
    void *context;
    /* Any of these may be NULL. `is_counted` says that this is in the time that the reader wants,
     * and `caller` is NULL at the bottom. */
    void (*enter)(void *context, struct frame *frame, const struct frame *caller, bool is_counted);
    void (*run)(void *context, const struct frame *frame, struct location start, addr_t end);
    /* `was_left` is false if the recording ended first. */
    void (*leave)(void *context, const struct catalog_thread *thread, const struct frame *frame,
                  uint64_t time, bool was_left);
    const bool *stop; /* as in struct scan_visitor */
};

void stacks_follow(struct trace *trace, const struct stacks_visitor *visitor);
