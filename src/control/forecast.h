/* Whether attaching to a process will work, and why not. Nothing here touches it. */
#pragma once

#include "target/process.h"

/* What stands in the way of nothing, but is worth knowing. */
enum caveat {
    CAVEAT_FILTER = 1 << 0, /* a seccomp filter, which can only be read from a stopped thread */
    CAVEAT_STOPPED = 1 << 1,
    CAVEAT_SHADOW_STACK = 1 << 2,
    CAVEAT_SHARED_MEMORY = 1 << 3,
    CAVEAT_LEFTOVERS = 1 << 4,
    CAVEAT_SMALL_CACHE = 1 << 5,
};

/* All the checks, those of preflight first. `caveats` gets a set. */
MUST_USE struct error *forecast(struct process *process, unsigned *caveats);
