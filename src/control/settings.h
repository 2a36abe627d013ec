/* What the user asked for, and how it is going. Times are nanoseconds. */
#pragma once

#include "control/dials.h"
#include "runtime/abi.h"
#include "tool/request.h"
#include "translate/jit_mode.h"

#include <stdatomic.h>

struct settings {
    enum tool tool;
    enum jit_mode jit;
    uint64_t cache_size; /* the most bytes of translated code; 0 for the default */
    uint64_t duration;   /* NEVER for no limit */
    uint64_t window;     /* 0 for a full trace */
    uint64_t every;
    uint64_t burst; /* 0 for no bursts */
    uint64_t skip;
    uint64_t budget;       /* in parts per million of the target's CPU time; 0 for fixed windows */
    bool are_bursts_fixed; /* by the user; else a budget may turn them on and off */
    bool may_end_early;    /* before its duration: it has none, or is of a command */
    bool is_cold;          /* the lists of hot code on disk are neither read nor written */
    bool timestamps;       /* of calls and returns; only with TOOL_TRACE */
    bool children;         /* descendants are recorded too */

    const tool_requests *tools; /* may be NULL */
    const char *trigger;        /* bursts are the calls of these functions; or NULL */
    uint64_t slower_than;       /* and only those that take longer are kept */

    /* The controller works these out. */
    bool has_tools;
    bool may_patch;
    bool sees_everything;
    bool hides_calls;
    bool is_paced; /* by a tool that makes plans */
};

enum stage {
    STAGE_STARTING,
    STAGE_RECORDING,
    STAGE_DETACHING,
    STAGE_FINISHING, /* nothing of perch is in the target any more */
};

enum {
    MAX_NOTICES = 8
};

/* The controller writes this, and the front process reads it. */
struct progress {
    _Atomic enum stage stage;
    _Atomic uint64_t heartbeat;
    _Atomic uint64_t windows;
    _Atomic uint64_t processes;
    _Atomic uint64_t threads;
    _Atomic uint64_t steps;
    _Atomic uint64_t file_bytes;
    _Atomic uint64_t gaps;
    _Atomic uint64_t losses;
    _Atomic uint64_t faults;    /* of tools' operations */
    _Atomic uint64_t patchings; /* changes to the patches of a process */
    _Atomic uint64_t fallbacks; /* from patches to the cache */
    _Atomic uint64_t hits;      /* of stores, on translated code */
    _Atomic uint64_t calls;     /* of the trigger */
    _Atomic uint64_t calls_kept;
    _Atomic uint64_t longest_call;
    _Atomic uint64_t elapsed;
    _Atomic uint64_t metered; /* these four are those of struct cost */
    _Atomic uint64_t target_cpu;
    _Atomic uint64_t own_cpu;
    _Atomic uint64_t in_target;
    _Atomic uint64_t front_cpu; /* the one that the front writes */
    struct shared_dials dials;  /* in force */
    _Atomic int awaited_thread; /* whose blocked transfer keeps perch from detaching */
    _Atomic uint64_t awaited_for;

    int exit_status; /* that a tool has asked for, or 0 */

    /* Things for the user to know, to be read once the controller has ended. The first are kept. */
    uint64_t notice_count;
    char notices[MAX_NOTICES][384];
};

/* What a recording has cost so far: (own_cpu + in_target) / target_cpu. */
struct cost {
    uint64_t time;
    uint64_t target_cpu;
    uint64_t own_cpu;   /* of both of perch's processes */
    uint64_t in_target; /* see toll.h */
};

static inline struct cost progress_cost(const struct progress *progress)
{
    return (struct cost){progress->metered, progress->target_cpu, progress->own_cpu,
                         progress->in_target};
}
