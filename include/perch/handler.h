/* Handlers: functions of a tool that run in the target, at once, in the thread that comes by.
 *
 * A handler is freestanding. It may call other functions of its tool, memcpy, memmove, memset,
 * memcmp and those of this header, and read constants. It has no globals, no floating point, no
 * recursion, no calls through pointers, and 256 KiB of stack; perch checks all but the last before
 * it lets one in. Signals wait until it returns. If it faults or takes more than a second, it is
 * cut short, the thread goes on, and the run ends with an error. */
#ifndef PERCH_HANDLER_H
#define PERCH_HANDLER_H

#include <perch/base.h>

/* For a handler and what it calls: keeps the compiler from using vectors or the target's canary. */
#if defined(__clang__)
#define PERCH_HANDLER __attribute__((no_stack_protector))
#else
#define PERCH_HANDLER __attribute__((no_stack_protector, target("general-regs-only")))
#endif

/* These three are numbers, so that handlers can be given them. None is 0. */
typedef uint64_t perch_counter_id;
typedef uint64_t perch_probe_id;
typedef uint64_t perch_thread_data_id;

/* General registers have the numbers that instructions give them. These stand for those with a
 * role.
 */
enum perch_role {
    PERCH_STACK_POINTER = 64,
    PERCH_FRAME_POINTER = 65,
    PERCH_RESULT = 66,
    PERCH_SYSCALL_NUMBER = 67,
    PERCH_ARGUMENT = 72,         /* plus 0 to 5, by the C calling convention */
    PERCH_SYSCALL_ARGUMENT = 80, /* likewise */
};

enum {
    PERCH_OPERANDS = 4,
    PERCH_CALL_WORDS = 3,
    PERCH_LONGEST_RECORD = 4096,
};

/* The thread, as it stands in front of an instruction. Only perch makes one. Its members are for
 * the inline functions below; later releases keep them in their places. */
struct perch_state {
    uint64_t registers[32];
    uint8_t roles[32];
    uint64_t operands[PERCH_OPERANDS];
    void *shared;
    int32_t pid;
    int32_t tid;
    uint32_t process_number;
    const uint64_t *shadow_tables;
    void *process_data;
};

typedef void perch_handler(struct perch_state *state);

#define PERCH_ACCESSOR static inline PERCH_HANDLER

PERCH_ACCESSOR unsigned perch_register_number(const struct perch_state *state, unsigned reg)
{
    return (reg < PERCH_STACK_POINTER ? reg : state->roles[reg % 32]) % 32;
}

PERCH_ACCESSOR uint64_t perch_get(const struct perch_state *state, unsigned reg)
{
    return state->registers[perch_register_number(state, reg)];
}

PERCH_ACCESSOR void perch_set(struct perch_state *state, unsigned reg, uint64_t value)
{
    state->registers[perch_register_number(state, reg)] = value;
}

PERCH_API perch_addr perch_pc(const struct perch_state *state);

/* The thread goes on there, and not with its instruction. */
PERCH_API void perch_jump(struct perch_state *state, perch_addr pc);

/* At a function's entry: an integer or pointer argument, counted from 0, also from the stack. */
PERCH_API uint64_t perch_argument(struct perch_state *state, unsigned index);

/* At a function's entry or return. */
PERCH_API perch_addr perch_return_address(const struct perch_state *state);

/* At a function's entry: it returns this at once. Before a system call: it is not made, and has
 * this result, such as -EACCES. */
PERCH_API void perch_return(struct perch_state *state, uint64_t result);

/* PERCH_CALL_WORDS words that belong to the call, for passing something from its entry to its
 * return, or from before a system call to after it. They start as an earlier call at that depth
 * left them, and are zero once the call has moved to another thread or stack. */
PERCH_API uint64_t *perch_call_data(struct perch_state *state);

/* What came with the handler: the values of perch_call, or a probe's data and its function's start.
 */
PERCH_ACCESSOR uint64_t perch_operand(const struct perch_state *state, unsigned index)
{
    return state->operands[index % PERCH_OPERANDS];
}

PERCH_ACCESSOR uint64_t perch_data(const struct perch_state *state)
{
    return perch_operand(state, 0);
}

/* As perch sees them, which in a container is not as the target does. */
PERCH_ACCESSOR int perch_pid(const struct perch_state *state)
{
    return state->pid;
}

PERCH_ACCESSOR int perch_tid(const struct perch_state *state)
{
    return state->tid;
}

/* That of perch_process_number, which tells whose addresses these are. */
PERCH_ACCESSOR uint32_t perch_process_number_of(const struct perch_state *state)
{
    return state->process_number;
}

/* Nanoseconds of CLOCK_MONOTONIC, from the CPU's counter. It may drift by ten in a million. */
PERCH_API uint64_t perch_now(const struct perch_state *state);

/* Copies from any address, and returns how many bytes could be read. It makes a system call for
 * each page. */
PERCH_API size_t perch_read(struct perch_state *state, void *out, perch_addr address, size_t size);

/* The return addresses on the stack, innermost first, by the unwind tables. Returns how many. The
 * controller finds them, which takes tens of microseconds. */
PERCH_API size_t perch_callers(struct perch_state *state, perch_addr *out, size_t most);

/* The PC, and then the same. It takes nanoseconds a frame, once the controller has seen that place.
 * But it ends at a signal handler, and at code with no unwind table or an unusual one. */
PERCH_API size_t perch_backtrace(struct perch_state *state, perch_addr *out, size_t most);

/* In a handler of perch_call or of a hidden call: a fault from here on only ends the handler. It is
 * for touching what the program is about to touch anyway, and will then fault on by itself. */
PERCH_API void perch_expect_faults(struct perch_state *state);

/* At a function's entry, for a tool that has called perch_on_hidden_return: the function and all
 * that it calls run with no operations and no probes. System calls and signal handlers are still
 * seen. The tool's handler runs at the return, if it is wanted. */
PERCH_API void perch_hide_call(struct perch_state *state, bool wants_return);

/* In that handler: has the function start over, hidden likewise, with the registers as they now
 * are. It cannot after an exception, or at some kinds of return, and then this does nothing. */
PERCH_API bool perch_can_call_again(const struct perch_state *state);
PERCH_API void perch_call_again(struct perch_state *state);

/* Adds to the thread's part of a counter. */
PERCH_API void perch_tally(struct perch_state *state, perch_counter_id counter, uint64_t amount);

/* Sends the tool a record of up to PERCH_LONGEST_RECORD bytes. If the controller is behind, it
 * waits. */
PERCH_API void perch_emit(struct perch_state *state, uint16_t kind, const void *data, size_t size);

/* The memory of perch_shared_new. */
PERCH_ACCESSOR void *perch_shared(const struct perch_state *state)
{
    return state->shared;
}

/* This process's memory of perch_process_data_new. */
PERCH_ACCESSOR void *perch_process_data(const struct perch_state *state)
{
    return state->process_data;
}

/* This thread's memory of perch_thread_data_new. */
PERCH_API void *perch_thread_data(struct perch_state *state, perch_thread_data_id data);

/* Inserts or removes a probe. For this thread's process, that holds when the handler returns. */
PERCH_API void perch_switch(struct perch_state *state, perch_probe_id probe, bool is_on);

#endif
