/* What the oracle must know of a CPU. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The instruction that a stopped thread is about to run, and what it should do. */
struct instruction {
    uint64_t address;
    uint32_t word;      /* for the use of cpu_finish_step */
    const char *branch; /* its kind as `perch dump --raw` spells it, or NULL if it is no branch */
    uint64_t target;    /* of a direct branch, taken or not; otherwise 0 */
    uint64_t next;      /* where control must go; 0 if only running it will tell */
    bool repeats;       /* a step may also leave the thread at the same instruction */
    bool retries;       /* it branches on the result of a store-exclusive */
};

static inline struct instruction branch(uint64_t address, const char *kind, uint64_t target,
                                        uint64_t next)
{
    return (struct instruction){.address = address, .branch = kind, .target = target, .next = next};
}

/* Returns false if the thread has vanished. */
bool cpu_next_instruction(pid_t tid, struct instruction *out);

/* Stepping also traps after a system call, at a ptrace event and on entering a handler. The
 * program's own traps come from a breakpoint instruction or from kill. */
bool cpu_is_programs_trap(const siginfo_t *stop);

/* Makes up for whatever stepping has done to the instruction that has just run. */
void cpu_finish_step(pid_t tid, const struct instruction *ran);
