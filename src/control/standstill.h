/* A stopped thread that was running from the cache, and the way out for it. */
#pragma once

#include "target/tracee.h"
#include "translate/recover.h"

struct standstill {
    const struct process *process;
    struct stop stop; /* the one that is still to be served; it may be a later one than was given */
    struct regs regs;
    addr_t frame; /* if not 0, a signal has been delivered, and its frame has those registers */
    bool is_inside;
    struct point point;
};

/* False if the thread has no registers any more. */
MUST_USE bool standstill_find(const struct process *process, const struct recovery_tables *tables,
                              struct stop stop, struct standstill *out);

/* As recover, also at a gate. */
struct recovery standstill_recover(const struct standstill *at, const struct slot *slot);

/* As recovery_commit. */
void standstill_leave(struct standstill *at, addr_t slot, addr_t finish_call,
                      const struct recovery *native);
