#include "checker.h"

#define LONGEST_RANGE (UINT64_C(1) << 30)

PERCH_HANDLER uint64_t marks_find(const struct perch_state *state, perch_addr start, uint64_t size,
                                  uint8_t bits)
{
    const uint8_t *marks = marks_at(state, start);
    uint64_t end = SMALLER(size, LONGEST_RANGE);
    uint64_t at = 0;
    while (end - at >= sizeof(loose_word) && !(*(const loose_word *)(marks + at) & EACH_BYTE(bits)))
        at += sizeof(loose_word);
    while (at < end && !(marks[at] & bits))
        at++;
    return at < end ? at : size;
}

PERCH_HANDLER void marks_set(const struct perch_state *state, perch_addr start, uint64_t size,
                             enum mark mark)
{
    uint8_t *marks = marks_at(state, start);
    uint64_t end = SMALLER(size, LONGEST_RANGE);
    uint64_t word = EACH_BYTE(mark);
    for (uint64_t at = 0; at < end && end < sizeof word; at++)
        *(volatile uint8_t *)(marks + at) = mark;
    for (uint64_t at = 0; at < end && end >= sizeof word; at += sizeof word) {
        volatile loose_word *place = (loose_word *)(marks + SMALLER(at, end - sizeof word));
        if (mark || *place)
            *place = word;
    }
}

/* All bits of the bytes that are forbidden. */
HANDLER_INLINE uint64_t forbidden_in(uint64_t marks)
{
    return (marks >> 7 & EACH_BYTE(1)) * UINT8_MAX;
}

HANDLER_INLINE void store_word(uint8_t *to, uint64_t marks)
{
    uint64_t old = *(loose_word *)to;
    if (old != marks)
        *(loose_word *)to = marks | forbidden_in(old);
}

HANDLER_INLINE void store_byte(uint8_t *to, uint8_t mark)
{
    if (*to != mark && *to != MARK_FORBIDDEN)
        *to = mark;
}

PERCH_HANDLER void marks_store(const struct perch_state *state, perch_addr start, uint64_t size,
                               uint8_t mark)
{
    uint8_t *marks = marks_at(state, start);
    uint64_t end = SMALLER(size, LONGEST_RANGE);
    uint64_t at = 0;
    for (; end - at >= sizeof(loose_word); at += sizeof(loose_word))
        store_word(marks + at, EACH_BYTE(mark));
    for (; at < end; at++)
        store_byte(marks + at, mark);
}

PERCH_HANDLER void marks_copy(const struct perch_state *state, perch_addr to, perch_addr from,
                              uint64_t size)
{
    uint8_t *destination = marks_at(state, to);
    const uint8_t *source = marks_at(state, from);
    uint64_t end = SMALLER(size, LONGEST_RANGE);
    bool is_backward = to - from < end;
    uint64_t done = 0;
    for (; end - done >= sizeof(loose_word); done += sizeof(loose_word)) {
        uint64_t at = is_backward ? end - done - sizeof(loose_word) : done;
        uint64_t marks = *(const loose_word *)(source + at);
        store_word(destination + at, marks & ~forbidden_in(marks));
    }
    for (; done < end; done++) {
        uint64_t at = is_backward ? end - done - 1 : done;
        store_byte(destination + at, source[at] == MARK_FORBIDDEN ? MARK_DEFINED : source[at]);
    }
}
