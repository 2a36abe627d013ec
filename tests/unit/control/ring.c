#include "ring.h"

static void put_outcome(struct ring *ring, enum step_tag outcome)
{
    vec_push(&ring->tags, ring->cursor);
    if (outcome != STEP_TAKEN)
        *slot_bytes(ring->slot, ring->cursor) = (uint8_t)outcome;
    ring->cursor++;
}

static addr_t put_wide(struct ring *ring, uint8_t tag)
{
    addr_t address = random_word(ring->random);
    vec_push(&ring->tags, ring->cursor);
    *slot_bytes(ring->slot, ring->cursor) = tag;
    wire_store64(slot_bytes(ring->slot, ring->cursor + 1), address);
    ring->cursor += STEP_WIDE_SIZE;
    return address;
}

static void change_version(struct ring *ring)
{
    ring->is_recording = !ring->is_recording;
    if (ring->is_recording)
        story_begin(&ring->story, put_wide(ring, MARK_BURST_START), TRACE_EDGE_BURST);
    else
        story_end(&ring->story, put_wide(ring, MARK_BURST_END), TRACE_EDGE_BURST);
}

static void take_step(struct ring *ring)
{
    if (!ring->is_recording || one_in(ring->random, 200)) {
        change_version(ring);
    } else if (one_in(ring->random, 4)) {
        story_target(&ring->story, put_wide(ring, STEP_TARGET));
    } else {
        enum step_tag outcome = one_in(ring->random, 2) ? STEP_TAKEN : STEP_NOT_TAKEN;
        put_outcome(ring, outcome);
        story_outcome(&ring->story, outcome);
    }
}

/* The controller does not mind how full a chunk is, so most are short, which is quicker. */
static void take_steps(struct ring *ring)
{
    uint64_t longest = CHUNK_FULL + CHUNK_FULL / 2;
    uint64_t size = random_below(ring->random, one_in(ring->random, 16) ? longest : 200);
    for (uint64_t end = slot_chunk_offset(ring->slot, ring->head) + size; ring->cursor < end;)
        take_step(ring);
    if (ring->is_recording && one_in(ring->random, 8))
        change_version(ring);
}

static bool has_room(const struct ring *ring, uint32_t chunk)
{
    return chunk - ring->slot->shared->tail < RING_CHUNKS;
}

static void end_chunk(struct ring *ring)
{
    ring->is_dropping = !has_room(ring, ring->head + 1) || one_in(ring->random, 16);
    vec_push(&ring->last_marks, ring->cursor);
    addr_t pc = put_wide(ring, ring->is_dropping ? MARK_LOST : MARK_FULL);
    ring->story.overflows += ring->is_dropping;
    if (ring->is_dropping && ring->is_recording)
        story_end(&ring->story, pc, TRACE_EDGE_LOST);
    ring->slot->shared->head = ++ring->head;
    ring->cursor = ring->is_dropping ? SLOT_VOID : slot_chunk_offset(ring->slot, ring->head);
}

static void stop_dropping(struct ring *ring)
{
    ring->is_dropping = false;
    ring->cursor = slot_chunk_offset(ring->slot, ring->head);
    if (ring->is_recording)
        story_begin(&ring->story, put_wide(ring, MARK_FOUND), TRACE_EDGE_LOST);
}

addr_t ring_enter(struct ring *ring)
{
    addr_t pc = random_word(ring->random);
    ring->is_recording = true;
    ring->is_dropping = false;
    ring->head = ring->slot->tail;
    ring->cursor = slot_chunk_offset(ring->slot, ring->head);
    ring->tags.count = ring->last_marks.count = 0;
    story_begin(&ring->story, pc, TRACE_EDGE_WINDOW);
    return pc;
}

void ring_run(struct ring *ring, uint32_t chunks)
{
    for (; has_room(ring, ring->head); chunks--) {
        if (ring->is_dropping)
            stop_dropping(ring);
        take_steps(ring);
        if (!chunks)
            return;
        end_chunk(ring);
    }
}

struct path_end ring_halt(struct ring *ring)
{
    struct path_end end = {.pc = random_word(ring->random)};
    if (ring->is_recording && !ring->is_dropping) {
        if (one_in(ring->random, 3)) {
            end.point.flags = POINT_OWES_NOT_TAKEN;
            put_outcome(ring, STEP_TAKEN);
            story_outcome(&ring->story, STEP_NOT_TAKEN);
        } else if (one_in(ring->random, 2)) {
            end.point.flags = POINT_OWES_TARGET;
            story_target(&ring->story, end.pc);
        }
        story_end(&ring->story, end.pc, TRACE_EDGE_WINDOW);
    }
    end.cursor = ring->slot->address + ring->cursor;
    /* A step that the cursor has not passed does not count. */
    if (!ring->is_dropping && one_in(ring->random, 2))
        put_wide(ring, STEP_TARGET);
    return end;
}

bool ring_is_wiped(const struct ring *ring)
{
    vec_each (tag, &ring->tags)
        if (!is_zero(slot_bytes(ring->slot, *tag), STEP_WIDE_SIZE))
            return false;
    return true;
}

void ring_drop(struct ring *ring)
{
    story_drop(&ring->story);
    vec_free(&ring->tags);
    vec_free(&ring->last_marks);
}
