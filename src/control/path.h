/* One thread's path, from its ring to the trace's segments.
 *
 * A path is open from where recording began until it is broken. It stays open while the thread
 * steps out of the cache and comes back to the same place, as for a native system call.
 * Under TOOL_EDGES it has no steps, and only its ends go to the tally. */
#pragma once

#include "control/holdback.h"
#include "control/tally.h"

struct path {
    struct recorder *recorder;
    struct trace_segment next;  /* what is known of the segment under way */
    struct wire_series callers; /* of that, if it is the first */
    struct tally tally;
    struct holdback held; /* under --slower-than */
    bool is_open;
};

/* Frees what it holds, and starts anew. */
void path_reset(struct path *path, struct recorder *recorder);

/* Recording goes on at the address: unbroken if the path is open there, else with this edge.
 * Returns whether it begins anew, and so could do with its callers. */
bool path_begin(struct path *path, addr_t pc, enum trace_edge edge);

void path_break(struct path *path, enum trace_edge edge);

/* Says that steps are missing, and breaks the path. */
void path_lose(struct path *path, const char *reason);

/* Reads the whole chunks in the ring, as far as the writer has room. False if it had none. */
bool path_collect(struct path *path, struct slot_handle *slot);
bool path_collect_some(struct path *path, struct slot_handle *slot, uint32_t most);

/* Where a thread that does not run stands. */
struct path_end {
    addr_t cursor;
    addr_t pc;

    /* For a branch that it owes, or has counted too early. */
    struct point point;
    addr_t scratch;
};

/* Reads all that the thread has written, and leaves its ring zero. */
void path_collect_all(struct path *path, struct slot_handle *slot, struct path_end end);
