/* The *screen*, which tells the stores that change translated code from all others.
 *
 * In front of a store, translated code looks up the *mark* of its address. Few are set, and only
 * then does the runtime look at the *sheet* of the page, which has a bit for each byte that code
 * with no checks was made from. If the store would hit one, the thread waits for the controller.
 *
 * Marks change only while no thread is in a region. Bits are set at any time, so a thread *claims*
 * its bytes and then reads the bits, and the controller sets the bits and then reads the claims. */
#pragma once

#include "runtime/abi.h"

enum store_extent {
    EXTENT_FIXED,
    EXTENT_REPEATED, /* as often as the `count` register says, up or down */
    EXTENT_BIT,      /* that many bits from the address; `size` is the register's */
    EXTENT_UNKNOWN,
};

enum index_form {
    INDEX_WHOLE,
    INDEX_UNSIGNED_32,
    INDEX_SIGNED_32,
};

/* What an instruction writes, or several in a row do: from base + (index << shift) + displacement.
 * It lies in the cache, right in front of the way back from the runtime. */
struct __attribute__((packed)) store {
    uint64_t displacement;
    uint16_t size;
    uint8_t base; /* these two may be no register */
    uint8_t index;
    uint8_t shift;
    uint8_t index_form;
    uint8_t extent;
    uint8_t count;
};

enum {
    MARK_SHIFT = 16,
    MARK_REACH = 16 << 10, /* marks cover this much on both sides of a sheet */
    MARK_SET = 0,          /* so a table that has been wiped is on the safe side */
    MARK_CLEAR = 1,

    SHEET_SPAN = 4096,
    SHEET_SETS = 2011,
    SHEET_WAYS = 8,
};

/* Then the mark of the base will do. */
static inline bool store_stays_near_base(const struct store *store)
{
    return store->displacement + MARK_REACH <= 2U * MARK_REACH - store->size;
}

/* In the code file. */
struct sheets {
    _Atomic addr_t pages[SHEET_SETS][SHEET_WAYS]; /* or 0 */
    _Atomic uint8_t bits[SHEET_SETS][SHEET_WAYS][SHEET_SPAN / 8];
};

static inline size_t sheet_set(addr_t page)
{
    return page / SHEET_SPAN % SHEET_SETS;
}

/* SHEET_WAYS if none of the set is that page's. */
static inline size_t sheet_way(const struct sheets *sheets, size_t set, addr_t page)
{
    size_t way = 0;
    while (way < SHEET_WAYS &&
           atomic_load_explicit(&sheets->pages[set][way], memory_order_relaxed) != page)
        way++;
    return way;
}

static inline bool sheets_have_any(const struct sheets *sheets, struct range range)
{
    for (addr_t at = range.start, end; at < range.end; at = end) {
        addr_t page = align_down(at, SHEET_SPAN);
        size_t set = sheet_set(page);
        size_t way = sheet_way(sheets, set, page);
        end = at + MIN(range.end - at, SHEET_SPAN - (at - page));
        for (size_t i = at - page; way < SHEET_WAYS && i < end - page; i++)
            if (atomic_load_explicit(&sheets->bits[set][way][i / 8], memory_order_relaxed) >>
                    i % 8 &
                1)
                return true;
    }
    return false;
}
