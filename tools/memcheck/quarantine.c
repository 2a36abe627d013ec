#include "checker.h"

enum {
    SLACK = 1 << 12 /* of places, for threads that add at once */
};

HANDLER_INLINE int64_t cost_of(uint64_t size)
{
    return (int64_t)(size + RED_ZONE + LEADING_ZONE);
}

PERCH_HANDLER void quarantine_add(struct perch_state *state, perch_addr start, uint64_t size,
                                  uint32_t stack)
{
    struct quarantine *quarantine = &process_of(state)->quarantine;
    quarantine->bytes += cost_of(size);
    for (perch_addr empty = 0;; empty = 0) {
        uint64_t place = quarantine->head++ % QUARANTINE_PLACES;
        if (atomic_compare_exchange_strong(&quarantine->places[place].start, &empty, start)) {
            quarantine->places[place].stack = stack;
            return;
        }
    }
}

PERCH_HANDLER bool quarantine_is_over(const struct quarantine *quarantine)
{
    uint64_t tail = quarantine->tail;
    uint64_t count = quarantine->head - tail;
    return count &&
           (quarantine->bytes > (int64_t)quarantine->limit || count > QUARANTINE_PLACES - SLACK);
}

/* A place that a thread has yet to fill is passed, and its block waits for the next round. */
PERCH_HANDLER perch_addr quarantine_take(struct perch_state *state)
{
    struct quarantine *quarantine = &process_of(state)->quarantine;
    uint64_t tail = quarantine->tail;
    if (tail == quarantine->head ||
        !atomic_compare_exchange_strong(&quarantine->tail, &tail, tail + 1))
        return 0;
    perch_addr start = atomic_exchange(&quarantine->places[tail % QUARANTINE_PLACES].start, 0);
    if (start)
        quarantine->bytes -= cost_of(index_get(state, ground_of(state)->index, start).size);
    return start;
}

PERCH_HANDLER uint32_t quarantine_stack_of(const struct quarantine *quarantine, perch_addr start)
{
    uint64_t head = quarantine->head;
    for (uint64_t age = 1; age <= SMALLER(head, (uint64_t)QUARANTINE_PLACES); age++)
        if (quarantine->places[(head - age) % QUARANTINE_PLACES].start == start)
            return quarantine->places[(head - age) % QUARANTINE_PLACES].stack;
    return 0;
}
