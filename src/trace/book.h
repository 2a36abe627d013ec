/* The distinct addresses of a chunk of paths, numbered as they appear. */
#pragma once

#include "trace/format.h"

enum {
    BOOK_SLOT_BITS = 17,
    BOOK_SLOTS = 1 << BOOK_SLOT_BITS,
};

/* `slots` is a hash table of the numbers. 0 is both a free slot and the number of address 0, which
 * hashes to slot 0; that slot stays free, so looking up address 0 always hits at once.
 * All zero is ready for book_clear. The caller keeps the count within PATHS_MAX_ADDRESSES. */
struct book {
    size_t count;
    addr_t addresses[PATHS_MAX_ADDRESSES];
    uint16_t slots[BOOK_SLOTS];
};

void book_clear(struct book *book);

/* For book_number_of. */
uint16_t book_find_or_add(struct book *book, addr_t address);

static inline size_t book_home_slot(addr_t address)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return (address * golden_ratio) >> (64 - BOOK_SLOT_BITS);
}

static inline uint16_t book_number_of(struct book *book, addr_t address)
{
    uint16_t number = book->slots[book_home_slot(address)];
    if (__builtin_expect(book->addresses[number] == address, true))
        return number;
    return book_find_or_add(book, address);
}
