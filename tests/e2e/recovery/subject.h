/* The traced program. It is stopped except inside subject_step. */
#pragma once

#include "subject_layout.h"
#include "target/tracee.h"

/* All that the subject can tell about itself, but for vector registers. */
struct state {
    struct regs regs;
    uint8_t memory[SUBJECT_MEMORY_SIZE];
};

struct subject {
    struct process process;
    addr_t memory;
    int pipe; /* the other end of SUBJECT_PIPE */
};

/* Leaves it at its first instruction, in a state that is the same every time. */
struct subject subject_start(const char *path);
void subject_end(struct subject *subject);

void subject_get(const struct subject *subject, struct state *out);
void subject_set(const struct subject *subject, const struct state *state);

/* Runs one instruction from `state`, which must be the current one, and updates it. */
void subject_step(const struct subject *subject, struct state *state);

/* Empties the pipe, and returns how many bytes it held. */
size_t subject_drain_pipe(const struct subject *subject);
