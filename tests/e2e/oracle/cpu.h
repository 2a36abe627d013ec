/* What the oracle must know of a CPU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The instruction that a stopped thread is about to run, and what it should do. */
struct instruction {
    uint64_t address;
    const char *branch; /* its kind as `perch dump --raw` spells it, or NULL if it is no branch */
    uint64_t target;    /* of a direct branch, taken or not; otherwise 0 */
    uint64_t next;      /* where control must go; 0 if only running it will tell */
    bool repeats;       /* a step may also leave the thread at the same instruction */
};

/* Returns false if the thread has vanished. */
bool cpu_next_instruction(pid_t tid, struct instruction *out);
