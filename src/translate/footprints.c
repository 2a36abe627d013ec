/* Which regions are made from which bytes of generated code. */
#include "translate/internal.h"

static void add_to_page(struct region *region, struct code_page *page, struct range code)
{
    code_page_add_to_set(page, page->translated, code);
    if (page->regions.count && *vec_last(&page->regions) == region)
        return;
    vec_push(&page->regions, region);
    vec_push(&region->footprint->pages, page);
}

static void add_instruction(struct footprint *footprint, const struct insn *insn)
{
    if (!footprint->code.count || insn->pc < vec_last(&footprint->code)->start ||
        insn->pc > vec_last(&footprint->code)->end)
        vec_push(&footprint->code, (struct range){insn->pc, insn->pc});
    vec_last(&footprint->code)->end = MAX(vec_last(&footprint->code)->end, insn_end(insn));
}

void footprint_take(struct translator *t, struct region *region)
{
    struct footprint *footprint = region->footprint = NEW(struct footprint);
    vec_each (op, &t->list)
        if (op->insn && op->insn->size)
            add_instruction(footprint, op->insn);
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
    vec_each (code, &region->footprint->code)
        if (code_page_set_has_any(page, bytes, *code))
            return true;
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
