/* Pointers into the middle of a block that are all that a sound program has of it. */
#include "memcheck.h"

enum {
    WORD = sizeof(uint64_t)
};

static uint64_t word_at(const struct perch_process *process, perch_addr address)
{
    uint64_t word = 0;
    perch_process_read(process, address, &word, sizeof word);
    return word;
}

/* new[] puts the count in front of objects with destructors, padded to their alignment. Some
 * allocators that wrap malloc put the size there. */
static bool follows_count(const struct perch_process *process, perch_addr start, uint64_t size,
                          uint64_t offset)
{
    const uint64_t largest_alignment = 256;
    uint64_t count = offset <= largest_alignment && !(offset & (offset - 1))
                         ? word_at(process, start + offset - WORD)
                         : 0;
    return count && count <= size - offset && (size - offset) % count == 0;
}

/* The std::string of before C++11 has its length, its capacity and a count of users in front. */
static bool follows_string_header(const struct perch_process *process, perch_addr start,
                                  uint64_t size, uint64_t offset)
{
    uint64_t capacity = offset == 3 * WORD ? word_at(process, start + WORD) : UINT64_MAX;
    return capacity == size - offset - 1 && word_at(process, start) <= capacity;
}

/* A table may start with an empty place. */
static bool has_virtual_table(const struct perch_process *process, perch_addr object)
{
    perch_addr table = word_at(process, object);
    for (size_t i = 0; table && table % WORD == 0 && i < 3; i++)
        if (perch_module_at(process, word_at(process, table + i * WORD)))
            return true;
    return false;
}

bool points_to_whole(const struct perch_process *process, perch_addr start, uint64_t size,
                     uint64_t offset)
{
    return offset % WORD == 0 &&
           (follows_count(process, start, size, offset) ||
            follows_string_header(process, start, size, offset) ||
            (has_virtual_table(process, start + offset) && has_virtual_table(process, start)));
}
