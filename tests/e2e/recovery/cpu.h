/* What the test must know of the CPU beyond struct arch. */
#pragma once

#include "target/tracee.h"

/* The flags that an instruction can kill. */
extern const uint64_t cpu_status_flags;
extern const uint64_t cpu_trap_flag;
extern const uint64_t cpu_red_zone;
extern const bool cpu_may_trap_in_place;

/* What the subject is written to bring about, and no shape of a point shows. */
enum event {
    EVENT_OTHER_CURSOR,
    EVENT_NATIVE_SCRATCH,
    EVENT_FAR_OPERAND,
    EVENT_DEAD_FLAGS,
    EVENT_ARENA_CROSSING,
    EVENT_CHAIN,
    EVENT_SHARED_COUNTER,
    EVENT_SECOND_WAY,
    EVENT_LATE_COUNT,
    EVENT_OTHER_BASE,
    EVENT_SEQUENCE,
    EVENTS
};

/* Those that this CPU's code has no need of. */
extern const bool cpu_lacks_event[EVENTS];

/* Whether points that differ only in what is parked count as different shapes. */
extern const bool cpu_shapes_have_registers;

bool cpu_runs_subject(void);
bool cpu_is_padding(struct bytes code);

/* Removes what single-stepping from `before` to `after` has left in the thread's state. */
void cpu_hide_step(const struct process *process, const struct regs *before, struct regs *after);

/* Whether the instruction, which is no part of an exclusive sequence, may not stand in one. */
bool cpu_accesses_memory(struct bytes code);
