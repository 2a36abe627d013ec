/* Unwinds a copy of a stack, with no more than the PC and the stack pointer if need be. */
#pragma once

#include "adapt/sites.h"

struct snapshot {
    const struct process *process;
    const struct maps *maps;
    addr_t pc;
    addr_t sp;
    addr_t fp; /* these two only if it has registers */
    addr_t link;
    bool has_registers;
    const addr_t *words; /* from the stack pointer up */
    size_t count;
};

struct walked {
    const struct site *sites[JOURNAL_MOST_DEPTH]; /* the innermost first */
    size_t count;
    bool has_strayed; /* to an address at which the maps have no code */
};

void walk(struct sites *sites, const struct snapshot *snapshot, size_t depth, struct walked *out);
