#include "control/holdback.h"

#include "base/clock.h"

/* A call with more than this is kept, however fast it is. */
#define MOST_HELD MIB(256)

void holdback_free(struct holdback *held)
{
    vec_free(&held->bytes);
    vec_free(&held->segments);
}

static void append(struct holdback *held, struct bytes bytes)
{
    vec_reserve(&held->bytes, bytes.size + 1);
    if (bytes.size)
        memcpy(held->bytes.items + held->bytes.count, bytes.data, bytes.size);
    held->bytes.count += bytes.size;
}

static size_t next_wide_tag(struct bytes steps, size_t at)
{
    for (uint64_t word; at + sizeof word <= steps.size; at += sizeof word) {
        memcpy(&word, steps.data + at, sizeof word);
        word &= STEP_WIDE * UINT64_C(0x0101010101010101);
        if (word)
            return at + (size_t)__builtin_ctzll(word) / 8;
    }
    while (at < steps.size && !(steps.data[at] & STEP_WIDE))
        at++;
    return at;
}

size_t holdback_add_steps(struct holdback *held, struct bytes steps)
{
    size_t at = next_wide_tag(steps, 0);
    while (at + STEP_WIDE_SIZE <= steps.size &&
           (steps.data[at] == STEP_TARGET || steps.data[at] == MARK_STAMP))
        at = next_wide_tag(steps, at + STEP_WIDE_SIZE);
    append(held, (struct bytes){steps.data, at});
    return at;
}

void holdback_discard_steps(struct holdback *held)
{
    held->bytes.count = held->segments.count ? vec_last(&held->segments)->end : 0;
}

void holdback_add_segment(struct holdback *held, struct recorder *recorder,
                          const struct trace_segment *segment)
{
    size_t steps_end = held->bytes.count;
    if (!held->segments.count)
        held->since = segment->time;
    append(held, segment->callers);
    vec_push(&held->segments, (struct held_segment){*segment, steps_end, held->bytes.count});
    if (held->bytes.count > MOST_HELD)
        holdback_settle(held, recorder, true);
}

static void write_steps(struct recorder *recorder, struct bytes steps)
{
    for (size_t at = 0;; at += STEP_WIDE_SIZE) {
        uint64_t ticks;
        at += trace_write_steps(recorder->writer, (struct bytes){steps.data + at, steps.size - at});
        if (steps.size - at < STEP_WIDE_SIZE)
            return;
        memcpy(&ticks, steps.data + at + 1, sizeof ticks);
        recorder_add_stamp(recorder, ticks);
    }
}

void holdback_settle(struct holdback *held, struct recorder *recorder, bool is_kept)
{
    const uint8_t *bytes = held->bytes.items;
    size_t start = 0;
    for (size_t i = 0; i < held->segments.count && is_kept; i++) {
        struct held_segment *own = &held->segments.items[i];
        write_steps(recorder, (struct bytes){bytes + start, own->steps_end - start});
        own->segment.callers = (struct bytes){bytes + own->steps_end, own->end - own->steps_end};
        recorder_add_segment(recorder, &own->segment);
        start = own->end;
    }
    held->bytes.count = held->segments.count = 0;
}
