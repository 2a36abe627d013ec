/* Which regions are made from which bytes of generated code. */
#include "translate/internal.h"

static struct range part_in(const struct code_page *page, struct range range)
{
    addr_t start = page->range.start;
    return (struct range){MAX(range.start, start) - start, MIN(range.end, page->range.end) - start};
}

static void add_to_page(struct region *region, struct code_page *page, struct range code)
{
    struct range part = part_in(page, code);
    for (uint64_t i = part.start; i < part.end; i++)
        page->translated[i / 8] |= (uint8_t)(1 << i % 8);
    if (page->regions.count && *vec_last(&page->regions) == region)
        return;
    vec_push(&page->regions, region);
    vec_push(&region->footprint->pages, page);
}

void footprint_take(struct translator *t, struct region *region)
{
    struct footprint *footprint = region->footprint = NEW(struct footprint);
    struct range last = {0};
    vec_each (op, &t->list) {
        const struct insn *insn = op->insn;
        if (!insn || !insn->size)
            continue;
        if (!last.end || insn->pc < last.start || insn->pc > last.end) {
            if (last.end)
                vec_push(&footprint->code, last);
            last = (struct range){insn->pc, insn->pc};
        }
        last.end = MAX(last.end, insn_end(insn));
    }
    if (last.end)
        vec_push(&footprint->code, last);
    vec_each (code, &footprint->code) {
        for (addr_t at = code->start; at < code->end;) {
            struct code_page *page = module_find_page(region->module, at);
            add_to_page(region, page, *code);
            at = page->range.end;
        }
    }
}

void footprint_free(struct region *region)
{
    struct footprint *footprint = TAKE(region->footprint);
    if (!footprint)
        return;
    vec_each (page, &footprint->pages)
        for (size_t i = (*page)->regions.count; i--;)
            if ((*page)->regions.items[i] == region)
                vec_remove(&(*page)->regions, i);
    vec_free(&footprint->code);
    vec_free(&footprint->pages);
    vec_free(&footprint->listings);
    free(footprint);
}

/* A remainder has no entry, and is only known by its address in the cache. */
static void forget_remainders(struct translator *t)
{
    if (t->remainders.count)
        map_clear(&t->remainders);
}

void region_drop(struct translator *t, struct region *region)
{
    links_drop_region(t, region);
    footprint_free(region);
    forget_remainders(t);
}

static bool is_made_from(const struct region *region, const struct code_page *page,
                         const uint8_t *bytes)
{
    vec_each (code, &region->footprint->code) {
        struct range part =
            range_overlaps(*code, page->range) ? part_in(page, *code) : (struct range){0};
        for (uint64_t i = part.start; i < part.end; i++)
            if (bytes[i / 8] >> i % 8 & 1)
                return true;
    }
    return false;
}

void page_drop_regions(struct translator *t, struct code_page *page, const uint8_t *bytes)
{
    for (size_t i = page->regions.count; i--;)
        if (!bytes || is_made_from(page->regions.items[i], page, bytes))
            region_drop(t, page->regions.items[i]);
}

void page_suspend(struct translator *t, struct code_page *page)
{
    page->is_ajar = true;
    vec_each (region, &page->regions)
        if (!(*region)->is_suspended)
            links_suspend_region(t, *region);
    forget_remainders(t);
}

static bool has_page_ajar(const struct region *region)
{
    vec_each (page, &region->footprint->pages)
        if ((*page)->is_ajar)
            return true;
    return false;
}

void page_resume(struct translator *t, struct code_page *page)
{
    page->is_ajar = false;
    vec_each (region, &page->regions)
        if ((*region)->is_suspended && !has_page_ajar(*region))
            links_resume_region(t, *region);
}
