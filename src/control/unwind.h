/* Finds the callers of a thread that is stopped between two native instructions: by the unwind
 * tables, and by frame pointers where there is none. */
#pragma once

#include "arch/arch.h"
#include "control/recorder.h"

struct unwinder {
    struct translator *translator;
    struct recorder *recorder; /* hears of the code that callers are in */
    const struct process *process;
    const struct maps *maps;
};

/* Adds them as trace_segment.callers has them. */
void unwind(struct unwinder unwinder, const struct regs *regs, struct wire_series *callers);
