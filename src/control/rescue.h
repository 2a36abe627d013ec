/* Cleaning up after a controller that died, from what is in the target alone. */
#pragma once

#include "target/maps.h"

enum leftovers {
    LEFTOVERS_NONE,
    LEFTOVERS_REMOVED,
    LEFTOVERS_KEPT, /* a thread may yet run in them; it leaves by itself when it does */
};

/* Takes threads out of caches whose controller is dead, and unmaps those if that is safe.
 * It is an error if a controller is alive. Runs in the tracing thread. */
MUST_USE struct error *rescue(struct process *process, enum leftovers *out);

/* These only look. The second fails if the controller of some cache there is alive. */
bool rescue_is_needed(const struct process *process, const struct maps *maps);
MUST_USE struct error *rescue_check_owners(const struct process *process, const struct maps *maps);

/* For the child of a process with patches, at its first stop: takes away all that it has inherited.
 */
void rescue_heir(const struct process *process);
