#include "translate/code_page.h"

#include <string.h>
#include <unistd.h>

bool code_can_run_in(const struct mapping *mapping)
{
    return mapping && mapping->executable && !mapping_is_ours(mapping) &&
           (mapping->readable || code_is_read_only_in(mapping));
}

bool code_can_be_guarded_in(const struct mapping *mapping)
{
    return !mapping->shared && !mapping->inode &&
           (!mapping->name[0] || !strncmp(mapping->name, "[anon:", 6));
}

struct code_page *code_page_read(const struct process *process, const struct mapping *mapping,
                                 addr_t start, uint8_t *copy)
{
    size_t size = (size_t)getpagesize();
    if (!process_read(process, start, copy, size))
        return NULL;
    struct code_page *page = mem_zeroed(1, sizeof *page + size / 8);
    page->range = (struct range){start, start + size};
    page->copy = copy;
    page->inode = mapping->inode;
    page->can_run = true;
    return page;
}

void code_page_free(struct code_page *page)
{
    vec_free(&page->regions);
    vec_free(&page->changes);
    free(page->screened);
    free(page);
}

static struct range offsets_of(const struct code_page *page, struct range range)
{
    addr_t start = page->range.start;
    if (!range_overlaps(range, page->range))
        return (struct range){0};
    return (struct range){MAX(range.start, start) - start, MIN(range.end, page->range.end) - start};
}

void code_page_add_to_set(const struct code_page *page, uint8_t *set, struct range range)
{
    struct range part = offsets_of(page, range);
    for (uint64_t i = part.start; i < part.end; i++)
        set[i / 8] |= (uint8_t)(1 << i % 8);
}

bool code_page_set_has_any(const struct code_page *page, const uint8_t *set, struct range range)
{
    struct range part = offsets_of(page, range);
    for (uint64_t i = part.start; i < part.end; i++)
        if (set[i / 8] >> i % 8 & 1)
            return true;
    return false;
}
