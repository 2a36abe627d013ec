/* Goes through the segments of a trace, and joins them into stretches: unbroken runs of one thread.
 * A visitor sees, for each thread, begin, one or more segments, end, and so on. Where a segment is
 * missing or does not replay, the stretch ends with TRACE_EDGE_LOST and the next begins with it.
 * Threads and times that the reader has left out are passed over, as if no window had been open. */
#pragma once

#include "trace/reader.h"
#include "trace/replay.h"

struct scan_visitor {
    void *context;
    /* These two may be NULL. The edge is never TRACE_EDGE_CONTINUED. */
    void (*begin)(void *context, const struct catalog_thread *thread, addr_t address,
                  enum trace_edge edge);
    void (*end)(void *context, const struct catalog_thread *thread, addr_t address,
                enum trace_edge edge);
    /* `replay` stands at the segment's start. A segment that does not replay must leave no mark,
     * except for the address of the fault in `replay`. */
    enum replay_fault (*segment)(void *context, const struct catalog_thread *thread,
                                 struct replay *replay, struct tokens tokens);
    bool sees_all_times;
    const bool *stop; /* if not NULL, the scan ends soon after this turns true */
};

struct bad_segment {
    uint32_t tid; /* 0 if the thread is unknown */
    addr_t start;
    addr_t address;
    enum replay_fault fault;
};

struct scan_totals {
    uint64_t segments;
    uint64_t bursts;
    uint32_t last_window;
    uint64_t last_time;
    uint64_t damaged_chunks;
    uint64_t broken_joins; /* of segments that claim to be continued, with no loss to explain it */
    uint64_t bad_segments;
    struct bad_segment first_bad;
    uint64_t bad_counts;
    addr_t first_bad_count; /* its branch */
};

/* In the order of the file, so threads are interleaved. */
struct scan_totals trace_scan(struct trace *trace, const struct scan_visitor *visitor);

/* What can be done with a segment before those in earlier chunks have been visited. */
typedef void scan_preparer(void *context, const struct catalog_thread *thread,
                           const struct trace_segment *segment, struct tokens tokens);

/* As trace_scan, with one thread for each visitor. A visitor takes a chunk and prepares all its
 * segments, alongside the others. Then, alone and in the order of the file, it visits them. */
struct scan_totals trace_scan_together(struct trace *trace, scan_preparer *prepare,
                                       const struct scan_visitor *visitors, size_t count);

/* All of one thread, then the next. */
struct scan_totals trace_scan_by_thread(struct trace *trace, const struct scan_visitor *visitor);

/* Whether the file is whole, from its header to its ending. */
static inline bool trace_is_complete(const struct trace *trace, const struct scan_totals *totals)
{
    return trace->state == CHUNK_SOUND && !totals->damaged_chunks;
}

/* The number of places where data was dropped, by the recorder or since. */
uint64_t trace_count_lost(const struct trace *trace, const struct scan_totals *totals);

/* This includes windows whose records are missing. */
uint64_t trace_count_windows(const struct trace *trace, const struct scan_totals *totals);

uint64_t trace_duration(const struct trace *trace, const struct scan_totals *totals);
