#include "translate/generated.h"

#include "base/clock.h"
#include "translate/internal.h"

#include <unistd.h>

#define MOST_DEBT (40 * MILLISECOND)

enum {
    LONGEST_CHECKED = 512, /* from a thread's PC */
    MOST_CHANGES = 1 << 16,
};

void generated_configure(struct translator *t, enum jit_mode mode, struct barrier *barrier)
{
    t->generated.mode = mode;
    t->generated.barrier = barrier;
    t->generated.may_raise_barrier = barrier;
    t->modules->distrusts_permissions = mode == JIT_CHECK;
}

bool generated_exists(const struct translator *t)
{
    vec_each (module, &t->modules->list)
        if ((*module)->pages.count)
            return true;
    return false;
}

bool generated_has_guarded(const struct translator *t)
{
    return t->generated.has_guarded;
}

void page_queue(struct translator *t, struct code_page *page)
{
    if (!page->is_queued)
        vec_push(&t->generated.queue, page);
    page->is_queued = true;
}

/* Returns what a change to the translated bytes would be, and which they are. */
static struct code_change compare(const struct code_page *page, const uint8_t *now,
                                  uint8_t *changed)
{
    struct code_change change = {0};
    for (size_t word = 0; word < range_size(page->range) / 8; word++) {
        changed[word] = 0;
        if (!page->translated[word] || !memcmp(now + 8 * word, page->copy + 8 * word, 8))
            continue;
        for (size_t i = 8 * word; i < 8 * word + 8; i++) {
            if (now[i] == page->copy[i] || !(page->translated[word] >> i % 8 & 1))
                continue;
            changed[word] |= (uint8_t)(1 << i % 8);
            change.range.start = change.size++ ? change.range.start : page->range.start + i;
            change.range.end = page->range.start + i + 1;
        }
    }
    return change;
}

static void begin_generation(struct translator *t, struct code_page *page,
                             struct code_change change)
{
    change.generation = ++t->generation;
    if (page->changes.count == MOST_CHANGES)
        page->changes.count = 0;
    vec_push(&page->changes, change);
}

/* Whether a thread may be in code that is made from any of these bytes, and has no checks. */
static bool is_trusted(const struct code_page *page, const uint8_t *bytes)
{
    for (size_t i = 0; code_page_is_guarded(page) && i < code_page_set_size(page); i++)
        if (bytes[i] & (page->screened ? page->screened[i] : UINT8_MAX))
            return true;
    return false;
}

/* A process that shares its cache must get its own, or the two would change it back and forth. */
static bool may_change_now(struct translator *t, struct code_page *page, const uint8_t *changed)
{
    if (t->modules->is_shared) {
        *t->modules->is_patched = true;
        return false;
    }
    bool needs_halt = is_trusted(page, changed) || t->cache->environment.tool != TOOL_NONE;
    if (needs_halt && !t->generated.is_halted)
        page_queue(t, page);
    return !needs_halt || t->generated.is_halted;
}

bool page_refresh(struct translator *t, struct code_page *page)
{
    uint8_t now[LARGEST_PAGE];
    uint8_t changed[LARGEST_PAGE / 8];
    size_t size = range_size(page->range);
    if (!process_read(t->modules->process, page->range.start, now, size) ||
        !memcmp(now, page->copy, size))
        return true;
    struct code_change change = compare(page, now, changed);
    if (change.size) {
        if (!may_change_now(t, page, changed))
            return false;
        page_drop_regions(t, page, changed);
        begin_generation(t, page, change);
        screen_note_change(t, page);
        for (size_t word = 0; word < size / 8; word++)
            page->translated[word] &= (uint8_t)~changed[word];
    }
    memcpy(page->copy, now, size);
    page->idle_writes = 0;
    t->modules->revision++;
    guard_wait_anew(page);
    return true;
}

/* The guard is up before the page is read. */
static bool shut(struct translator *t, struct code_page *page)
{
    if (!guard_holds(t, page, maps_find(t->modules->maps, page->range.start)))
        guard_loosen(t, page);
    if (page->screened && !screen_lower(t, page))
        page_queue(t, page);
    if (page->is_queued || !page_refresh(t, page))
        return false;
    page_resume(t, page);
    return true;
}

static void set_ajar(struct translator *t, struct code_page *page)
{
    if (t->generated.mode == JIT_PAGES)
        page_drop_regions(t, page, NULL);
    page_suspend(t, page);
    guard_lower_barrier(t, page);
    screen_lift(t, page);
}

static void forget(struct translator *t, struct code_page *page)
{
    page_drop_regions(t, page, NULL);
    guard_lower_barrier(t, page);
    screen_remove_page(t, page);
    vec_each (module, &t->modules->list)
        if (module_find_page(*module, page->range.start) == page)
            map_remove(&(*module)->pages, page->range.start);
    t->generation++;
    if (t->generated.unmapped.count < MOST_CHANGES)
        vec_push(&t->generated.unmapped,
                 (struct code_change){.range = page->range, .generation = t->generation});
    code_page_free(page);
    t->modules->revision++;
}

/* Each write costs a halt, and a page can afford some thousands a second. A store on the page
 * that it writes would never be made, since the page is shut again before it runs. */
static bool affords_write(struct code_page *page)
{
    const uint64_t price = MILLISECOND / 4;
    uint64_t now = clock_now();
    page->debt_until = MAX(page->debt_until, now) + price;
    return page->debt_until <= now + MOST_DEBT && ++page->idle_writes < 3;
}

static void settle(struct translator *t, struct code_page *page)
{
    const struct mapping *mapping = maps_find(t->modules->maps, page->range.start);
    bool is_written = page->is_written;
    page->is_queued = false;
    if (!mapping || mapping->inode != page->inode) {
        forget(t, page);
        return;
    }
    page->can_run = code_can_run_in(mapping) && clock_now() >= page->refused_until;
    if (page->must_loosen || (is_written && page->has_barrier && !affords_write(page)))
        guard_loosen(t, page);
    screen_use_halt(t, page);
    if (page->must_renew) {
        page_drop_regions(t, page, NULL);
        t->generation++;
    }
    page->must_renew = false;
    guard_lower_barrier(t, page);
    /* What has just become writable is likely to be written, and to be read-only again. */
    if (!page->can_run || (page->guard && is_written) ||
        (page->guard == GUARD_PERMISSION && !code_is_read_only_in(mapping)) || !shut(t, page))
        set_ajar(t, page);
}

bool generated_needs_halt(const struct translator *t)
{
    return t->generated.queue.count;
}

void generated_use_halt(struct translator *t)
{
    t->generated.is_halted = true;
    vec_each (page, &t->generated.queue)
        settle(t, *page);
    t->generated.queue.count = 0;
    t->generated.is_halted = false;
}

void generated_forget_module(struct translator *t, struct module *module)
{
    for (size_t i = t->generated.queue.count; i--;) {
        const struct code_page *page = t->generated.queue.items[i];
        if (module_find_page(module, page->range.start) == page)
            vec_remove(&t->generated.queue, i);
    }
    map_each (entry, &module->pages) {
        guard_lower_barrier(t, map_pointer(entry->value));
        screen_remove_page(t, map_pointer(entry->value));
    }
}

static bool bring_up_to_date(struct translator *t, struct code_page *page)
{
    bool is_read = page->guard && !page->screened;
    if (page->is_queued || !(page->is_ajar ? shut(t, page) : is_read || page_refresh(t, page)))
        return false;
    guard_at_once(t, page);
    return !page->is_queued;
}

const char *generated_prepare(struct translator *t, struct module *module, addr_t pc)
{
    struct code_page *page = module_page_at(t->modules, module, pc);
    if (page && page->refused_until && clock_now() >= page->refused_until) {
        page->refused_until = 0;
        page_queue(t, page);
    }
    if (page && page->is_queued)
        return "changing_code";
    if (!page || !page->can_run)
        return page && page->refused_until ? "writable_code" : "no_code";
    struct code_page *next = module_find_page(module, pc + LONGEST_CHECKED);
    bool is_current = bring_up_to_date(t, page);
    if (next && next != page && next->can_run)
        is_current &= bring_up_to_date(t, next);
    return is_current ? NULL : "changing_code";
}

bool generated_admit(struct translator *t, struct region *region)
{
    bool is_sound = true;
    footprint_take(t, region);
    vec_each (page, &region->footprint->pages) {
        if ((*page)->screened && !(*page)->is_ajar && !screen_cover(t, *page, region)) {
            page_queue(t, *page);
            is_sound = false;
        }
    }
    if (!is_sound)
        footprint_free(region);
    return is_sound;
}

static void doubt(struct translator *t, struct code_page *page)
{
    const struct mapping *mapping = maps_find(t->modules->maps, page->range.start);
    page->must_loosen |= page->has_barrier; /* which goes with a page that is discarded */
    if (!mapping || mapping->inode != page->inode || page->can_run != code_can_run_in(mapping) ||
        page->has_barrier || (page->guard == GUARD_PERMISSION && !code_is_read_only_in(mapping)) ||
        (page->is_ajar && page->can_run))
        page_queue(t, page);
    else if (code_page_is_guarded(page))
        page_refresh(t, page);
}

void generated_doubt(struct translator *t, const struct syscall *call)
{
    vec_each (module, &t->modules->list) {
        if (call && !syscall_touches(call, (*module)->mapping.range))
            continue;
        map_each (entry, &(*module)->pages) {
            struct code_page *page = map_pointer(entry->value);
            if (!call || syscall_touches(call, page->range))
                doubt(t, page);
        }
    }
}

/* A small range is quicker to walk than all pages are. */
static void visit_pages(struct translator *t, struct range range,
                        void (*visit)(struct translator *, struct code_page *, struct range))
{
    uint64_t size = (uint64_t)getpagesize();
    if (range_size(range) > 64 * size) {
        each_page (page, t)
            if (range_overlaps(range, page->range))
                visit(t, page, range);
        return;
    }
    for (addr_t at = align_down(range.start, size); at < range.end && at + size; at += size)
        vec_each (module, &t->modules->list)
            if (module_find_page(*module, at))
                visit(t, module_find_page(*module, at), range);
}

static void hear(struct translator *t, struct code_page *page, struct range range)
{
    (void)range;
    if (page->can_run && !page->is_queued)
        page_refresh(t, page);
}

void generated_hear(struct translator *t, struct range range)
{
    visit_pages(t, range, hear);
}

static void hit(struct translator *t, struct code_page *page, struct range store)
{
    if (!page->screened || !code_page_set_has_any(page, page->screened, store))
        return;
    screen_take_hit(t, page, store);
    page->is_written = true;
    page_queue(t, page);
}

void generated_take_store(struct translator *t, struct range store, size_t threads)
{
    if (range_size(store) == UINT64_MAX)
        generated_give_up_screen(t);
    else
        visit_pages(t, store, hit);
    if (generated_needs_halt(t))
        screen_charge_halt(t, threads);
}

static void renew(struct translator *t, struct code_page *page, struct range range)
{
    (void)range;
    page->must_renew = true;
    page_queue(t, page);
}

void generated_renew(struct translator *t, struct range range)
{
    visit_pages(t, range, renew);
}

static void refuse(struct translator *t, struct code_page *page, struct range range)
{
    (void)range;
    page->refused_until = clock_now() + SECOND;
    page_queue(t, page);
}

void generated_refuse(struct translator *t, addr_t address)
{
    visit_pages(t, (struct range){address, address + 1}, refuse);
}

bool generated_take_unmapped(struct translator *t, struct code_change *out)
{
    if (!t->generated.unmapped.count)
        return false;
    *out = t->generated.unmapped.items[--t->generated.unmapped.count];
    return true;
}

const struct code_page *generated_page_at(const struct translator *t, addr_t address)
{
    const struct module *module = modules_find(t->modules, address);
    return module ? module_find_page(module, address) : NULL;
}
