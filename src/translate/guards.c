/* Gives pages of generated code their guards, and takes them away. */
#include "base/clock.h"
#include "translate/internal.h"

#include <unistd.h>

#define FIRST_WAIT (10 * MILLISECOND) /* for a guard. It doubles with each that fails */
#define LONGEST_WAIT (4 * SECOND)

void guard_lower_barrier(const struct translator *t, struct code_page *page)
{
    if (page->has_barrier)
        barrier_lower(t->generated.barrier, page->range);
    page->has_barrier = page->is_written = false;
}

static bool raise_barrier(struct translator *t, struct code_page *page,
                          const struct mapping *mapping)
{
    uint8_t makes_it_present;
    if (!page->has_barrier && t->generated.may_raise_barrier && code_can_be_guarded_in(mapping) &&
        !t->modules->is_shared &&
        process_read(t->modules->process, page->range.start, &makes_it_present, 1))
        page->has_barrier = barrier_raise(t->generated.barrier, mapping->range, page->range);
    t->generated.has_guarded |= page->has_barrier;
    return page->has_barrier;
}

static bool is_promised(const struct translator *t, const struct code_page *page)
{
    vec_each (promise, &t->generated.promises)
        if (promise->start <= page->range.start && page->range.end <= promise->end)
            return true;
    return false;
}

void guard_wait_anew(struct code_page *page)
{
    page->due_at = clock_now() + MAX(page->wait, FIRST_WAIT);
}

static void postpone_guard(struct code_page *page)
{
    page->wait = MIN(2 * MAX(page->wait, FIRST_WAIT), LONGEST_WAIT);
    guard_wait_anew(page);
}

void guard_loosen(struct translator *t, struct code_page *page)
{
    if (page->guard)
        page_drop_regions(t, page, NULL);
    page->guard = GUARD_NONE;
    page->must_loosen = false;
    guard_lower_barrier(t, page);
    screen_remove_page(t, page);
    postpone_guard(page);
}

bool guard_holds(struct translator *t, struct code_page *page, const struct mapping *mapping)
{
    switch (page->guard) {
    case GUARD_PERMISSION:
        return modules_trust_permission(t->modules, mapping);
    case GUARD_BARRIER:
        return raise_barrier(t, page, mapping);
    case GUARD_PROMISE:
        return is_promised(t, page);
    case GUARD_SCREEN:
        return screen_suits(t, mapping);
    default:
        return true;
    }
}

/* Its regions have checks, and threads may stay in them. */
static void give_guard(struct translator *t, struct code_page *page, enum guard guard)
{
    if (guard == GUARD_PROMISE) {
        t->cache->config->wants_notices = t->generated.has_guarded = true;
        guard_lower_barrier(t, page);
    }
    if (!page_refresh(t, page))
        return;
    if (guard == GUARD_SCREEN && !screen_add_page(t, page)) {
        postpone_guard(page);
        return;
    }
    page_drop_regions(t, page, NULL);
    page->guard = guard;
}

static void promote(struct translator *t, struct code_page *page, uint64_t now)
{
    const struct mapping *mapping = maps_find(t->modules->maps, page->range.start);
    if ((page->guard == GUARD_BARRIER || page->screened) && is_promised(t, page) &&
        !page->is_queued) {
        page->must_loosen = true;
        page_queue(t, page);
    }
    if (page->guard || page->is_ajar || page->is_queued || t->modules->is_shared ||
        !code_can_run_in(mapping))
        return;
    if (is_promised(t, page)) {
        give_guard(t, page, GUARD_PROMISE);
    } else if (now < page->due_at) {
        return;
    } else if (modules_trust_permission(t->modules, mapping)) {
        give_guard(t, page, GUARD_PERMISSION);
    } else if (raise_barrier(t, page, mapping)) {
        give_guard(t, page, GUARD_BARRIER);
    } else if (!screen_suits(t, mapping)) {
        postpone_guard(page);
    } else if (screen_is_ready(t, page)) {
        give_guard(t, page, GUARD_SCREEN);
    } else {
        page->wants_marks = true;
        page_queue(t, page);
    }
}

void guard_at_once(struct translator *t, struct code_page *page)
{
    if (!page->regions.count && !page->wait &&
        (t->generated.may_raise_barrier || screen_is_allowed(t) || is_promised(t, page)))
        promote(t, page, NEVER);
}

void generated_promote(struct translator *t, uint64_t now)
{
    each_page (page, t)
        if (page->regions.count)
            promote(t, page, now);
}

void generated_find_writers(struct translator *t)
{
    for (addr_t address; (address = barrier_next_write(t->generated.barrier));) {
        bool must_wait = false;
        vec_each (module, &t->modules->list) {
            struct code_page *page = module_find_page(*module, address);
            if (page && page->has_barrier) {
                must_wait = page->is_written = true;
                page_queue(t, page);
            }
        }
        if (!must_wait)
            barrier_lower(t->generated.barrier,
                          (struct range){address, address + (uint64_t)getpagesize()});
    }
}

void generated_set_promises(struct translator *t, promise_list promises)
{
    promise_list before = t->generated.promises;
    t->generated.promises = promises;
    if (before.count &&
        (before.count != promises.count ||
         memcmp(before.items, promises.items, before.count * sizeof *before.items) != 0))
        each_page (page, t)
            if (page->guard == GUARD_PROMISE && !is_promised(t, page)) {
                page->must_loosen = true;
                page_queue(t, page);
            }
    vec_free(&before);
}

void generated_lower_barrier(struct translator *t)
{
    each_page (page, t) {
        page->must_loosen |= page->has_barrier;
        if (page->has_barrier)
            page_queue(t, page);
    }
}

void generated_give_up_barrier(struct translator *t)
{
    t->generated.may_raise_barrier = false;
    generated_lower_barrier(t);
}

void generated_serve_slots(struct translator *t, const struct slots *slots)
{
    t->generated.screen.slots = slots;
}

void generated_allow_screen(struct translator *t, bool is_allowed)
{
    bool ends = t->generated.screen.allowed && !is_allowed;
    t->generated.screen.allowed = is_allowed ? t->generated.screen.slots : NULL;
    if (!ends)
        return;
    each_page (page, t) {
        page->must_loosen |= page->guard == GUARD_SCREEN;
        if (page->must_loosen)
            page_queue(t, page);
    }
}

void generated_give_up_screen(struct translator *t)
{
    generated_allow_screen(t, false);
    t->cache->config->may_screen = false;
    t->must_start_over |= t->cache->environment.screens;
    t->cache->environment.screens = false;
}

void generated_expect_forced_writes(struct translator *t)
{
    generated_give_up_barrier(t);
    generated_give_up_screen(t);
    t->modules->distrusts_permissions = true;
    each_page (page, t)
        if (page->guard == GUARD_PERMISSION)
            page_queue(t, page);
}
