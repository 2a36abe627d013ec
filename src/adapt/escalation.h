/* Chooses which culprits to look at more closely, and when to stop. A function gets probes, and
 * then windows beneath it; a component of the kernel gets its tracepoints. There is one look of
 * each sort at a time. Tracepoints go when the episode ends, and the others end by themselves. */
#pragma once

#include "adapt/closeup.h"
#include "adapt/purse.h"
#include "adapt/sampling.h"
#include "adapt/tracepoints.h"
#include "judge/finding.h"

struct escalation {
    struct journal *journal;
    const struct census *census;
    const struct sites *sites;
    const struct sampling *sampling;
    const char *folder; /* for branches, or NULL */
    bool never_intrudes;

    struct map looked_at;             /* the time, by kind and suspect */
    uint64_t prices[LOOK_KERNEL + 1]; /* of the latest look of each kind, or 0 */
    struct closeup closeup;
    struct tracefs *tracefs;
    struct tracepoints *tracepoints;
    uint64_t tracepoints_since;
    bool lacks_kernel;
};

/* After each tick. Returns what has been spent since, beyond this process's own CPU time. */
uint64_t escalation_step(struct escalation *escalation, const finding_list *culprits,
                         const struct purse *purse);

/* Likewise at the end. It also frees all. */
uint64_t escalation_end(struct escalation *escalation);

bool escalation_intrudes(const struct escalation *escalation);
