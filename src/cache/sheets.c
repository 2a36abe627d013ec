#include "cache/sheets.h"

static struct sheets *sheets_of(const struct cache *cache)
{
    return (struct sheets *)(cache->code + CODE_SHEETS_OFFSET);
}

static struct range marks_around(struct range page)
{
    return (struct range){(page.start - MIN(page.start, MARK_REACH)) >> MARK_SHIFT,
                          ((page.end + MARK_REACH) >> MARK_SHIFT) + 1};
}

void marks_set(struct cache *cache, struct range page)
{
    if (!cache->marks)
        cache->marks = memset(mem_zeroed(MARKS, 1), MARK_CLEAR, MARKS);
    struct range marks = marks_around(page);
    for (uint64_t i = marks.start; i < marks.end; i++) {
        cache->mark_count += cache->marks[i % MARKS] != MARK_SET;
        cache->marks[i % MARKS] = MARK_SET;
    }
}

bool marks_cover(const struct cache *cache, struct range page)
{
    struct range marks = marks_around(page);
    for (uint64_t i = marks.start; i < marks.end; i++)
        if (!cache->marks || cache->marks[i % MARKS] != MARK_SET)
            return false;
    return true;
}

bool sheets_take(struct cache *cache, struct range page)
{
    struct sheets *sheets = sheets_of(cache);
    for (addr_t at = page.start; at < page.end; at += SHEET_SPAN) {
        size_t set = sheet_set(at);
        size_t way = sheet_way(sheets, set, 0);
        if (way == SHEET_WAYS || sheet_way(sheets, set, at) != SHEET_WAYS) {
            sheets_release(cache, (struct range){page.start, at});
            return false;
        }
        sheets->pages[set][way] = at;
    }
    return true;
}

static void write_sheet(struct sheets *sheets, size_t set, size_t way, const uint8_t *bits)
{
    for (size_t i = 0; i < SHEET_SPAN / 8; i++)
        atomic_store_explicit(&sheets->bits[set][way][i], bits ? bits[i] : 0, memory_order_relaxed);
}

void sheets_release(struct cache *cache, struct range page)
{
    struct sheets *sheets = sheets_of(cache);
    for (addr_t at = page.start; at < page.end; at += SHEET_SPAN) {
        size_t set = sheet_set(at);
        size_t way = sheet_way(sheets, set, at);
        if (way == SHEET_WAYS)
            continue;
        write_sheet(sheets, set, way, NULL);
        sheets->pages[set][way] = 0;
    }
}

void sheets_write(struct cache *cache, struct range page, const uint8_t *bits)
{
    struct sheets *sheets = sheets_of(cache);
    for (addr_t at = page.start; at < page.end; at += SHEET_SPAN, bits += SHEET_SPAN / 8)
        write_sheet(sheets, sheet_set(at), sheet_way(sheets, sheet_set(at), at), bits);
    atomic_thread_fence(memory_order_seq_cst);
}

bool slots_have_claim(const struct slots *slots, struct range range)
{
    for (uint32_t i = 0; i < slots->used; i++) {
        const struct slot *slot =
            (const struct slot *)(slots->data + geometry_slot_offset(&slots->cache->geometry, i));
        if (slot->tid && range_overlaps(range, (struct range){slot->claim_start, slot->claim_end}))
            return true;
    }
    return false;
}
