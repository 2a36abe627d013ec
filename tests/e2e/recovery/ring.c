#include "ring.h"

static uint8_t *memory_at(const struct ring *ring, addr_t address)
{
    return (uint8_t *)ring->slot->shared + (address - ring->slot->address);
}

static addr_t chunk_address(const struct ring *ring, uint32_t chunk)
{
    return ring->slot->address + slot_chunk_offset(ring->slot, chunk);
}

static void restart_at(struct ring *ring, addr_t start, const struct moment *now)
{
    ring->start = start;
    ring->step_bytes = now->step_bytes;
    ring->stamps = now->stamps;
}

static void start_chunk(struct ring *ring, const struct moment *now)
{
    restart_at(ring, chunk_address(ring, ring->slot->tail), now);
    memset(memory_at(ring, ring->start), 0, CHUNK_SIZE);
}

struct ring ring_begin(const struct reference *reference, struct slot_handle *slot,
                       const struct moment *now)
{
    struct ring ring = {.reference = reference,
                        .slot = slot,
                        .is_recording = slot->shared->version == VERSION_RECORDING};
    start_chunk(&ring, now);
    return ring;
}

static struct bytes expected_steps(const struct ring *ring, const struct moment *now)
{
    bool has_steps = ring->is_recording && ring->slot->shared->tool == TOOL_TRACE;
    return (struct bytes){ring->reference->steps.items + ring->step_bytes,
                          has_steps ? now->step_bytes - ring->step_bytes : 0};
}

/* Whether the ring has the expected steps and then this mark. */
static bool ends_with_mark(const struct ring *ring, const struct moment *now, enum mark mark)
{
    struct bytes expected = expected_steps(ring, now);
    const uint8_t *found = memory_at(ring, ring->start);
    return !memcmp(found, expected.data, expected.size) && found[expected.size] == mark &&
           !memcmp(found + expected.size + 1, &now->state.regs.pc, sizeof(addr_t));
}

/* Returns how many there were. */
static size_t remove_stamps(uint8_t *steps, size_t *size)
{
    size_t kept = 0;
    size_t stamps = 0;
    for (size_t at = 0, width; at < *size; at += width) {
        width = MIN(steps[at] & STEP_WIDE ? STEP_WIDE_SIZE : 1U, *size - at);
        if (steps[at] == MARK_STAMP && width == STEP_WIDE_SIZE) {
            stamps++;
        } else {
            memmove(steps + kept, steps + at, width);
            kept += width;
        }
    }
    *size = kept;
    return stamps;
}

static const char *steps_difference(const struct ring *ring, const struct moment *now, size_t size,
                                    uint8_t point_flags)
{
    static uint8_t steps[CHUNK_SIZE + STEP_WIDE_SIZE];
    if (size > CHUNK_SIZE)
        return "the cursor is outside the chunk's unread part";
    memcpy(steps, memory_at(ring, ring->start), size);
    if (ring->has_stamps && remove_stamps(steps, &size) != now->stamps - ring->stamps)
        return "the ring has not one stamp for each call and return";
    if (point_flags & POINT_OWES_NOT_TAKEN) {
        if (!size)
            return "there is no step to turn into the owed one";
        steps[size - 1] = STEP_NOT_TAKEN;
    }
    if (point_flags & POINT_OWES_TARGET) {
        steps[size] = STEP_TARGET;
        memcpy(steps + size + 1, &now->state.regs.pc, sizeof(addr_t));
        size += STEP_WIDE_SIZE;
    }

    struct bytes expected = expected_steps(ring, now);
    if (size != expected.size)
        return size < expected.size ? "the ring has too few steps" : "the ring has too many steps";
    return memcmp(steps, expected.data, size) ? "the ring has a wrong step" : NULL;
}

const char *ring_difference(struct ring *ring, const struct moment *now, addr_t cursor,
                            uint8_t point_flags)
{
    if (ring->slot->shared->head != ring->slot->tail) {
        if (!ends_with_mark(ring, now, MARK_FULL))
            return "the chunk that was handed over is wrong";
        slot_advance_tail(ring->slot);
        start_chunk(ring, now);
    }
    /* The runtime hands a chunk over before it moves the cursor. */
    if (ring->slot->tail && cursor - chunk_address(ring, ring->slot->tail - 1) < CHUNK_SIZE)
        cursor = chunk_address(ring, ring->slot->tail);

    if (cursor - ring->start == expected_steps(ring, now).size + STEP_WIDE_SIZE &&
        ends_with_mark(ring, now, ring->is_recording ? MARK_BURST_END : MARK_BURST_START)) {
        ring->is_recording = !ring->is_recording;
        restart_at(ring, cursor, now);
    }
    return steps_difference(ring, now, cursor - ring->start, point_flags);
}

addr_t ring_fill_chunk(struct ring *ring, const struct moment *now, addr_t cursor)
{
    restart_at(ring, MAX(cursor, chunk_address(ring, ring->slot->tail) + CHUNK_FULL), now);
    return ring->start;
}
