/* System calls made by a stopped thread of the target, on perch's behalf.
 *
 * They go through a stub in the padding after some module's code. The stub restores the thread's
 * registers and resumes it by itself, so perch may die at any point. A signal that arrives
 * meanwhile is delivered, and the calls go on from the first instruction of its handler. */
#pragma once

#include "target/padding.h"
#include "target/seccomp.h"
#include "target/tracee.h"

/* A place that a stub has taken. */
struct covered {
    addr_t address;
    size_t size;
    uint8_t bytes[FAR_STUB_DATA_SIZE + INJECTION_STUB_SIZE];
};

/* See struct delivery. */
struct undecided_call {
    addr_t frame; /* 0 if there is none */
    int signal;
    uint64_t number;
};

struct injection {
    const struct process *process;
    pid_t tid;
    addr_t stub; /* 0 once ended */
    VEC(struct covered) covered;
    struct regs resume;
    struct vectors *vectors;
    struct undecided_call undecided;
    struct seccomp seccomp;
    void (*meanwhile)(void *context); /* if set, it is called while the thread is at work */
    void *context;
    bool has_moved;
    bool has_called;
    bool is_lost; /* the thread has ended, and its id may be another's */
};

/* Finds room for the stub, and disarms any that a killed perch has left. No other perch may be
 * using the process; no thread needs to be stopped. */
MUST_USE struct error *inject_find_room(const struct process *process, const struct maps *maps,
                                        addr_t *out);

/* The thread is in native code, at an interrupt, a group stop or the exit of a system call.
 * After an error with ERANGE it has not been touched, and may do when it stands elsewhere. */
MUST_USE struct error *inject_begin(const struct process *process, pid_t tid, addr_t room,
                                    struct injection *out);

/* A call that fails gives an error with its errno; one that seccomp forbids is not made.
 * `what` names it in the message. */
MUST_USE struct error *inject_call(struct injection *injection, const char *what,
                                   const struct syscall *call, uint64_t *result);

/* Puts a string where a call can read it, and returns its address. The next one replaces it.
 * It has at most 15 characters, and starts with "perch". */
addr_t inject_string(struct injection *injection, const char *text);

/* Leaves the thread as it was, at a stop that is still to be served. Fit for AUTO. */
void inject_end(struct injection *injection);
