/* The screen as a page's guard: see runtime/screen_abi.h.
 *
 * A sheet has at least the bytes of each region that a thread may be in, so bits are only cleared
 * while the page is ajar. Bytes that a store has hit are *loose*: they have no bits, and code that
 * is made from them checks itself. So the store gets through, whoever runs there meanwhile. */
#include "base/clock.h"
#include "cache/sheets.h"
#include "translate/internal.h"

/* Less is a few thunks, for which the whole program should not pay. */
#define SMALLEST_JIT KIB(128)

/* Several times what a halt takes for each thread, so that halts take a small share of the time. */
#define PRICE_OF_THREAD (400 * MICROSECOND)
#define MOST_DEBT SECOND

bool screen_is_allowed(const struct translator *t)
{
    const struct screen *screen = &t->generated.screen;
    return t->cache->config->may_screen && screen->allowed && screen->allowed == screen->slots &&
           !t->modules->is_shared;
}

bool screen_suits(const struct translator *t, const struct mapping *mapping)
{
    return screen_is_allowed(t) && code_can_be_guarded_in(mapping) &&
           (t->cache->environment.screens || range_size(mapping->range) >= SMALLEST_JIT);
}

void screen_use_halt(struct translator *t, struct code_page *page)
{
    if (page->wants_marks && screen_is_allowed(t)) {
        marks_set(t->cache, page->range);
        t->must_start_over |= !t->cache->environment.screens;
        t->cache->environment.screens = t->generated.has_guarded = true;
    }
    page->wants_marks = false;
}

bool screen_is_ready(const struct translator *t, const struct code_page *page)
{
    return t->cache->config->screens && marks_cover(t->cache, page->range);
}

bool screen_add_page(struct translator *t, struct code_page *page)
{
    if (!sheets_take(t->cache, page->range))
        return false;
    page->screened = mem_zeroed(2, code_page_set_size(page));
    page->loose = page->screened + code_page_set_size(page);
    return true;
}

void screen_remove_page(struct translator *t, struct code_page *page)
{
    if (page->screened)
        sheets_release(t->cache, page->range);
    free(TAKE(page->screened));
    page->loose = NULL;
}

void screen_lift(struct translator *t, struct code_page *page)
{
    if (!page->screened)
        return;
    memset(page->screened, 0, code_page_set_size(page));
    sheets_write(t->cache, page->range, page->screened);
}

static void add_region(struct code_page *page, const struct region *region)
{
    vec_each (code, &region->footprint->code)
        code_page_add_to_set(page, page->screened, *code);
}

static void publish(struct translator *t, struct code_page *page)
{
    for (size_t i = 0; i < code_page_set_size(page); i++)
        page->screened[i] &= (uint8_t)~page->loose[i];
    sheets_write(t->cache, page->range, page->screened);
}

static bool is_claimed(const struct translator *t, const struct region *region)
{
    vec_each (code, &region->footprint->code)
        if (slots_have_claim(t->generated.screen.slots, *code))
            return true;
    return false;
}

bool screen_lower(struct translator *t, struct code_page *page)
{
    memset(page->screened, 0, code_page_set_size(page));
    vec_each (region, &page->regions)
        add_region(page, *region);
    publish(t, page);
    if (t->generated.is_halted || !slots_have_claim(t->generated.screen.slots, page->range))
        return true;
    vec_each (region, &page->regions)
        if (is_claimed(t, *region))
            return false;
    return true;
}

static bool is_current(const struct translator *t, const struct code_page *page)
{
    uint8_t now[LARGEST_PAGE];
    if (!process_read(t->modules->process, page->range.start, now, range_size(page->range)))
        return false;
    for (size_t word = 0; word < code_page_set_size(page); word++)
        for (unsigned bits = page->screened[word]; bits; bits &= bits - 1) {
            size_t i = 8 * word + (size_t)__builtin_ctz(bits);
            if (now[i] != page->copy[i])
                return false;
        }
    return true;
}

bool screen_cover(struct translator *t, struct code_page *page, const struct region *region)
{
    add_region(page, region);
    publish(t, page);
    return !is_claimed(t, region) && is_current(t, page);
}

void screen_take_hit(struct translator *t, struct code_page *page, struct range store)
{
    uint8_t hit[LARGEST_PAGE / 8] = {0};
    code_page_add_to_set(page, hit, store);
    for (size_t i = 0; i < code_page_set_size(page); i++) {
        hit[i] &= page->screened[i];
        page->loose[i] |= hit[i];
    }
    page_drop_regions(t, page, hit);
}

void screen_charge_halt(struct translator *t, size_t threads)
{
    struct screen *screen = &t->generated.screen;
    screen->debt_until = MAX(screen->debt_until, clock_now()) + (1 + threads) * PRICE_OF_THREAD;
}

/* Bytes that keep changing are cheaper with checks. */
void screen_note_change(const struct translator *t, struct code_page *page)
{
    if (page->loose && t->generated.screen.debt_until <= clock_now() + MOST_DEBT)
        memset(page->loose, 0, code_page_set_size(page));
}
