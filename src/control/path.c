#include "control/path.h"

#include "base/clock.h"

/* Steps are read no further than this into a chunk, and what a stopped thread may have written
 * beyond its cursor is this long at most. */
enum {
    CHUNK_READ_LIMIT = CHUNK_SIZE - 64,
    UNCOMMITTED_BYTES = 4 * STEP_WIDE_SIZE
};

void path_reset(struct path *path, struct recorder *recorder)
{
    tally_free(&path->tally);
    holdback_free(&path->held);
    vec_free(&path->callers.out);
    *path = (struct path){.recorder = recorder};
}

static bool is_counted(const struct path *path)
{
    return path->recorder->tool == TOOL_EDGES;
}

static void discard_steps(struct path *path)
{
    trace_discard_steps(path->recorder->writer);
    wire_series_clear(&path->recorder->stamps);
    holdback_discard_steps(&path->held);
}

static size_t write_steps(struct path *path, struct bytes steps)
{
    return path->recorder->slower_than ? holdback_add_steps(&path->held, steps)
                                       : trace_write_steps(path->recorder->writer, steps);
}

static void write_segment(struct path *path)
{
    path->next.time = clock_now();
    path->next.callers = wire_written(&path->callers.out);
    if (path->recorder->slower_than)
        holdback_add_segment(&path->held, path->recorder, &path->next);
    else
        recorder_add_segment(path->recorder, &path->next);
    wire_series_clear(&path->callers);
}

static void end_call(struct path *path, uint64_t time)
{
    struct progress *progress = path->recorder->progress;
    bool is_kept = time >= path->recorder->slower_than;
    progress->calls++;
    progress->calls_kept += is_kept;
    progress->longest_call = MAX(progress->longest_call, time);
    holdback_settle(&path->held, path->recorder, is_kept);
}

static void end_segment(struct path *path, addr_t pc, enum trace_edge edge)
{
    struct trace_segment *segment = &path->next;
    if (!path->is_open || is_counted(path))
        discard_steps(path);
    if (!path->is_open)
        return;
    segment->end = pc;
    segment->end_edge = edge;
    if (!is_counted(path))
        write_segment(path);
    else if (edge != TRACE_EDGE_CONTINUED)
        tally_add_starts(&path->tally, pc, -1);
    segment->start = pc;
    segment->start_edge = TRACE_EDGE_CONTINUED;
    path->is_open = edge == TRACE_EDGE_CONTINUED;
}

void path_break(struct path *path, enum trace_edge edge)
{
    end_segment(path, path->next.start, edge);
    /* A call that perch does not see the end of has taken at least that long. */
    if (path->held.segments.count && (edge == TRACE_EDGE_WINDOW || edge == TRACE_EDGE_THREAD))
        end_call(path, clock_now() - path->held.since);
}

bool path_begin(struct path *path, addr_t pc, enum trace_edge edge)
{
    path->tally.is_used |= is_counted(path);
    if (path->recorder->tool == TOOL_NONE || (path->is_open && path->next.start == pc))
        return false;
    path_break(path, edge);
    if (is_counted(path))
        tally_add_starts(&path->tally, pc, 1);
    path->is_open = true;
    path->next.start = pc;
    path->next.start_edge = edge;
    return !is_counted(path);
}

void path_lose(struct path *path, const char *reason)
{
    if (path->recorder->tool == TOOL_NONE)
        return;
    struct trace_loss loss = {path->next.thread, clock_now(), reason};
    discard_steps(path);
    path_break(path, TRACE_EDGE_LOST);
    trace_write_loss(path->recorder->writer, &loss);
    path->recorder->progress->losses++;
}

/* Returns false for what is no mark. */
static bool follow_mark(struct path *path, uint8_t tag, addr_t pc)
{
    switch (tag) {
    case MARK_FULL:
        end_segment(path, pc, TRACE_EDGE_CONTINUED);
        return true;
    case MARK_LOST:
        end_segment(path, pc, TRACE_EDGE_LOST);
        path_lose(path, "ring_full");
        return true;
    case MARK_BURST_END:
        end_segment(path, pc, TRACE_EDGE_BURST);
        return true;
    case MARK_FOUND:
    case MARK_BURST_START:
        discard_steps(path);
        path_begin(path, pc, tag == MARK_FOUND ? TRACE_EDGE_LOST : TRACE_EDGE_BURST);
        return true;
    case MARK_PAIR_SITE:
    case MARK_PAIR_TARGET:
    case MARK_PAIR_PLACE:
    case MARK_PAIR_COUNT:
        return is_counted(path) && tally_follow_mark(&path->tally, tag, pc);
    case MARK_STAMP:
        recorder_add_stamp(path->recorder, pc);
        return true;
    case MARK_CALL_TIME:
        end_call(path, pc);
        return true;
    default:
        return false;
    }
}

enum reading {
    READ_TO_LAST_MARK,
    READ_TO_LIMIT,
    READ_NONSENSE,
};

/* Reads up to the mark that ends the chunk or up to the limit, and zeroes what it read. */
static enum reading read_chunk(struct path *path, uint8_t *chunk, size_t limit)
{
    for (size_t at = 0;;) {
        at += write_steps(path, (struct bytes){chunk + at, limit - at});
        if (at == limit) {
            memset(chunk, 0, limit + UNCOMMITTED_BYTES);
            return READ_TO_LIMIT;
        }
        uint8_t tag = *(volatile uint8_t *)&chunk[at];
        addr_t pc;
        memcpy(&pc, chunk + at + 1, sizeof pc);
        at += STEP_WIDE_SIZE;
        if (at > limit || !follow_mark(path, tag, pc)) {
            memset(chunk, 0, CHUNK_SIZE);
            return READ_NONSENSE;
        }
        if (tag == MARK_FULL || tag == MARK_LOST) {
            memset(chunk, 0, at);
            return READ_TO_LAST_MARK;
        }
    }
}

static uint8_t *chunk_at_tail(const struct slot_handle *slot)
{
    return (uint8_t *)slot->shared + slot_chunk_offset(slot, slot->tail);
}

static bool collect_chunks(struct path *path, struct slot_handle *slot, uint32_t most,
                           bool may_wait)
{
    uint32_t whole = slot->shared->head - slot->tail;
    if (whole > RING_CHUNKS) {
        if (path->is_open)
            path_lose(path, "corrupted");
        return true;
    }
    for (uint32_t left = MIN(whole, most); left; left--) {
        if (!may_wait && !trace_writer_has_room(path->recorder->writer))
            return false;
        /* The thread has come to a halt, and serving it comes first. */
        if (!may_wait && slot->shared->request)
            break;
        if (read_chunk(path, chunk_at_tail(slot), CHUNK_READ_LIMIT) != READ_TO_LAST_MARK)
            path_lose(path, "corrupted");
        slot_advance_tail(slot);
    }
    return true;
}

bool path_collect(struct path *path, struct slot_handle *slot)
{
    return path_collect_some(path, slot, RING_CHUNKS);
}

bool path_collect_some(struct path *path, struct slot_handle *slot, uint32_t most)
{
    return collect_chunks(path, slot, most, false);
}

static void pay_owed_step(struct path *path, uint8_t *chunk, size_t *size, struct path_end end)
{
    if (!path->is_open && !*size)
        return;
    if (end.point.flags & POINT_OWES_NOT_TAKEN && *size)
        chunk[*size - 1] = STEP_NOT_TAKEN;
    if (end.point.flags & POINT_OWES_TARGET) {
        chunk[*size] = STEP_TARGET;
        memcpy(chunk + *size + 1, &end.pc, sizeof end.pc);
        *size += STEP_WIDE_SIZE;
    }
}

void path_collect_all(struct path *path, struct slot_handle *slot, struct path_end end)
{
    collect_chunks(path, slot, RING_CHUNKS, true);
    if (slot->shared->head != slot->tail)
        slot_clear_ring(slot);
    uint8_t *chunk = chunk_at_tail(slot);
    uint64_t offset = end.cursor - slot->address;
    size_t size = offset - (size_t)(chunk - (uint8_t *)slot->shared);

    /* The runtime may have handed the last chunk over and not yet moved the cursor. */
    if (offset - slot_chunk_offset(slot, slot->tail - 1) < CHUNK_SIZE ||
        offset - SLOT_VOID < CHUNK_SIZE) {
        memset(chunk, 0, UNCOMMITTED_BYTES);
        return;
    }
    if (size > CHUNK_READ_LIMIT - STEP_WIDE_SIZE) {
        slot_clear_ring(slot);
        path_lose(path, "corrupted");
        return;
    }
    if (is_counted(path))
        tally_correct_stop(&path->tally, &end.point, end.pc, end.scratch);
    else
        pay_owed_step(path, chunk, &size, end);
    if (read_chunk(path, chunk, size) == READ_TO_LIMIT)
        end_segment(path, end.pc, TRACE_EDGE_CONTINUED);
    else
        path_lose(path, "corrupted");
}
