#include "trace/book.h"

static size_t next_slot(size_t slot)
{
    return slot + 1 < BOOK_SLOTS ? slot + 1 : 1;
}

static size_t first_slot(addr_t address)
{
    return MAX(book_home_slot(address), 1U);
}

uint16_t book_find_or_add(struct book *book, addr_t address)
{
    for (size_t slot = first_slot(address);; slot = next_slot(slot)) {
        if (!book->slots[slot]) {
            book->addresses[book->count] = address;
            book->slots[slot] = (uint16_t)book->count++;
        }
        if (book->addresses[book->slots[slot]] == address)
            return book->slots[slot];
    }
}

/* A short window uses few slots, and should not pay for the whole table. */
void book_clear(struct book *book)
{
    const size_t few = 2048;
    if (book->count > few) {
        memset(book->slots, 0, sizeof book->slots);
    } else {
        for (size_t i = 1; i < book->count; i++)
            for (size_t at = first_slot(book->addresses[i]); book->slots[at]; at = next_slot(at))
                book->slots[at] = 0;
    }
    book->count = 1;
}
