/* libc's string functions read beyond their data, and branch on what they find there. So their
 * calls are hidden, and checked by what the standard says that they do. */
#include "checker.h"

/* It stays within the time that a handler has. */
#define LONGEST_STRING (UINT64_C(1) << 27)

struct text {
    struct perch_state *state;
    perch_addr start;
    const uint8_t *marks;
    uint32_t width;
    uint8_t complaints; /* the set of faults so far */
};

struct call {
    struct perch_state *state;
    uint64_t hook;
    uint32_t width;
    uint64_t limit; /* in elements */
};

HANDLER_INLINE uint64_t argument(const struct call *c, unsigned number)
{
    return perch_get(c->state, PERCH_ARGUMENT + number);
}

HANDLER_INLINE struct text text_at(const struct call *c, unsigned number)
{
    return (struct text){c->state, argument(c, number), marks_at(c->state, argument(c, number)),
                         c->width, 0};
}

__attribute__((cold)) PERCH_HANDLER static void complain_of(struct text *text, uint64_t offset)
{
    bool is_forbidden = text->marks[offset] == MARK_FORBIDDEN ||
                        text->marks[offset + text->width - 1] == MARK_FORBIDDEN;
    enum fault fault = is_forbidden ? FAULT_READ : FAULT_CONDITION;
    if (!(text->complaints >> fault & 1))
        complain(text->state, is_forbidden ? (struct complaint){fault, text->width,
                                                                .address = text->start + offset}
                                           : (struct complaint){.fault = fault});
    text->complaints |= (uint8_t)(1U << fault);
}

HANDLER_INLINE uint32_t element_of(const void *memory, uint32_t width)
{
    typedef uint32_t __attribute__((may_alias, aligned(1))) wide;
    return width == 1 ? *(const uint8_t *)memory : *(const wide *)memory;
}

/* Something is to be decided by it. */
HANDLER_INLINE uint32_t look_at(struct text *text, uint64_t index)
{
    uint64_t offset = index * text->width;
    if (element_of(text->marks + offset, text->width))
        complain_of(text, offset);
    return element_of(memory_at(text->start + offset), text->width);
}

PERCH_HANDLER static uint64_t length_of(const struct call *c, unsigned number, uint64_t limit)
{
    struct text text = text_at(c, number);
    uint64_t length = 0;
    while (length < limit && look_at(&text, length))
        length++;
    return length;
}

/* Then it does not matter where the function stops. */
PERCH_HANDLER static bool is_all_defined(const struct call *c, unsigned number)
{
    const uint64_t short_enough = 4096;
    uint64_t size = c->limit * c->width;
    return c->limit < short_enough &&
           marks_find(c->state, argument(c, number), size, UINT8_MAX) == size;
}

HANDLER_INLINE uint32_t folded(const struct call *c, uint32_t letter)
{
    return c->hook & TRAIT_OPPOSITE && letter - 'A' <= 'Z' - 'A' ? letter + 'a' - 'A' : letter;
}

PERCH_HANDLER static void compare(const struct call *c)
{
    struct text left = text_at(c, 0);
    struct text right = text_at(c, 1);
    if (is_all_defined(c, 0) && is_all_defined(c, 1))
        return;
    for (uint64_t i = 0; i < c->limit; i++) {
        uint32_t letter = look_at(&left, i);
        if (folded(c, letter) != folded(c, look_at(&right, i)) ||
            (!letter && c->hook & TRAIT_STRING))
            return;
    }
}

PERCH_HANDLER static void find(const struct call *c, bool is_backward)
{
    struct text text = text_at(c, 0);
    uint32_t wanted = c->width == 1 ? (uint8_t)argument(c, 1) : (uint32_t)argument(c, 1);
    if (is_all_defined(c, 0))
        return;
    for (uint64_t i = 0; i < c->limit; i++) {
        uint32_t letter = look_at(&text, is_backward ? argument(c, 2) - 1 - i : i);
        if (letter == wanted || (!letter && c->hook & TRAIT_STRING))
            return;
    }
}

PERCH_HANDLER static void span(const struct call *c)
{
    const uint8_t *set = memory_at(argument(c, 1));
    uint64_t members[4] = {0};
    for (uint64_t i = length_of(c, 1, LONGEST_STRING); i--;)
        members[set[i] / 64] |= UINT64_C(1) << set[i] % 64;
    struct text text = text_at(c, 0);
    for (uint64_t i = 0; i < c->limit; i++) {
        uint32_t letter = look_at(&text, i);
        if (!letter ||
            (members[letter / 64 % 4] >> letter % 64 & 1) == (c->hook & TRAIT_OPPOSITE ? 1 : 0))
            return;
    }
}

/* At worst it checks less than it might, and so stays linear. */
PERCH_HANDLER static void search(const struct call *c)
{
    const uint64_t most_compared = 32;
    const uint8_t *needle = memory_at(argument(c, 1));
    uint64_t length = length_of(c, 1, LONGEST_STRING);
    struct text text = text_at(c, 0);
    length = SMALLER(length, most_compared);
    for (uint64_t i = 0; length && i < c->limit && look_at(&text, i); i++) {
        uint64_t same = 0;
        while (same < length && look_at(&text, i + same) == needle[same])
            same++;
        if (same == length)
            return;
    }
}

PERCH_HANDLER static void write_defined(const struct call *c, perch_addr start, uint64_t count,
                                        uint8_t mark)
{
    uint64_t size = count * c->width;
    if (!mark && marks_find(c->state, start, size, UINT8_MAX) == size)
        return;
    check_range(c->state, FAULT_WRITE, start, size, c->width);
    marks_store(c->state, start, size, mark);
}

PERCH_HANDLER static void move(const struct call *c)
{
    uint64_t size = argument(c, 2);
    if (marks_find(c->state, argument(c, 1), size, UINT8_MAX) == size)
        return write_defined(c, argument(c, 0), size, MARK_DEFINED);
    check_range(c->state, FAULT_READ, argument(c, 1), size, 1);
    check_range(c->state, FAULT_WRITE, argument(c, 0), size, 1);
    marks_copy(c->state, argument(c, 0), argument(c, 1), size);
}

/* It writes so many elements, of which it reads the first few. */
PERCH_HANDLER static void copy(const struct call *c, perch_addr to, uint64_t written, uint64_t read)
{
    perch_addr from = argument(c, 1);
    if (written && read && (to - from < read * c->width || from - to < written * c->width))
        complain(c->state, (struct complaint){.fault = FAULT_OVERLAP});
    write_defined(c, to, written, MARK_DEFINED);
}

PERCH_HANDLER static void model(const struct call *c)
{
    perch_addr first = argument(c, 0);
    uint64_t length = 0;
    switch (c->hook & HOOK_KINDS) {
    case HOOK_MOVE:
        return move(c);
    case HOOK_SET:
        return write_defined(c, first, argument(c, 2),
                             (uint8_t)undefined_in(c->state, PERCH_ARGUMENT + 1) ? MARK_UNDEFINED
                                                                                 : MARK_DEFINED);
    case HOOK_COMPARE:
        return compare(c);
    case HOOK_FIND:
    case HOOK_FIND_LAST:
        return find(c, (c->hook & HOOK_KINDS) == HOOK_FIND_LAST);
    case HOOK_LENGTH:
        return (void)length_of(c, 0, c->limit);
    case HOOK_COPY:
        length = length_of(c, 1, c->limit) + 1;
        return copy(c, first, c->hook & TRAIT_COUNTED ? argument(c, 2) : length,
                    SMALLER(length, c->limit));
    case HOOK_APPEND:
        length = length_of(c, 1, c->limit) + 1;
        return copy(c, first + length_of(c, 0, LONGEST_STRING) * c->width, length,
                    SMALLER(length, c->limit));
    case HOOK_SPAN:
        return span(c);
    default:
        return search(c);
    }
}

PERCH_HANDLER void enter_string_function(struct perch_state *state)
{
    uint64_t hook = perch_operand(state, 0);
    struct call c = {state, hook, hook & TRAIT_WIDE ? sizeof(uint32_t) : 1, LONGEST_STRING};
    struct checked_thread *thread = thread_of(state);
    unsigned count = (hook & HOOK_KINDS) == HOOK_LENGTH ? 1 : 2;
    perch_hide_call(state, false);
    perch_expect_faults(state);
    if (hook & TRAIT_COUNTED)
        c.limit = SMALLER(argument(&c, count), c.limit);
    if (thread->dirty && hook & TRAIT_COUNTED && undefined_in(state, PERCH_ARGUMENT + count))
        complain(state, (struct complaint){.fault = FAULT_CONDITION});
    else if (thread->dirty && c.limit && undefined_in(state, PERCH_ARGUMENT))
        complain(state, (struct complaint){FAULT_VALUE, .size = sizeof(perch_addr)});
    model(&c);
    define_results(state);
}
