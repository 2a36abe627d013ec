#include "translate/gate_pages.h"

#include <unistd.h>

#define LOWEST_PAGE MIB(1)
#define ROOM_FOR_STACK MIB(256)
#define ROOM_FOR_HEAP MIB(16)
#define ROOM_FOR_MAPPINGS MIB(32) /* so that the target's next ones do not race for the place */

static uint64_t page_size(void)
{
    return (uint64_t)getpagesize();
}

static struct gate_page *page_at(const struct gate_pages *pages, addr_t address)
{
    vec_each (page, &pages->list)
        if (address - page->address < page_size())
            return page;
    return NULL;
}

/* What is free in front of the mapping with this index, short of where a stack or heap would grow.
 */
static struct range gap_before(const struct maps *maps, size_t index)
{
    const struct mapping *next = &maps->list.items[index];
    struct range gap = {index ? MAX(next[-1].range.end, LOWEST_PAGE) : LOWEST_PAGE,
                        MIN(next->range.start, arch->highest_address)};
    if (index && !strcmp(next[-1].name, "[heap]"))
        gap.start += ROOM_FOR_HEAP;
    if (index && !strcmp(next[-1].name, "[stack]"))
        gap.start = gap.end;
    if (!strcmp(next->name, "[stack]"))
        gap.end -= MIN(gap.end, ROOM_FOR_STACK);
    return gap;
}

static struct gate_page *add_page(struct gate_pages *pages, addr_t address, bool has_pads)
{
    if (pages->list.count == MAX_GATE_PAGES)
        return NULL;
    vec_push(&pages->list, (struct gate_page){.address = address, .has_pads = has_pads});
    return vec_last(&pages->list);
}

static struct range shared_part(struct range a, struct range b)
{
    return (struct range){MAX(a.start, b.start), MIN(a.end, b.end)};
}

/* Below the site if possible: above a program, its heap may be yet to come. */
static addr_t free_page_near(const struct gate_pages *pages, const struct maps *maps,
                             struct range reach, addr_t site)
{
    addr_t best = 0;
    for (size_t i = 0; i < maps->list.count; i++) {
        struct range gap = shared_part(gap_before(maps, i), reach);
        if (gap.start >= gap.end || (best && gap.start > site))
            continue;
        addr_t page =
            align_down(gap.end - MIN(range_size(gap) / 2, ROOM_FOR_MAPPINGS), page_size());
        while (page >= gap.start && page_at(pages, page))
            page -= page_size();
        if (page >= gap.start && page + page_size() <= gap.end)
            best = page;
    }
    return best;
}

struct gate_page *gate_pages_find(struct gate_pages *pages, const struct maps *maps, addr_t site,
                                  size_t size)
{
    struct range reach = {site - MIN(site, arch->gate_reach), site + arch->gate_reach};
    vec_each (page, &pages->list)
        if (!page->has_pads && range_has(reach, page->address) && page_size() - page->used >= size)
            return page;
    addr_t address = size <= page_size() ? free_page_near(pages, maps, reach, site) : 0;
    return address ? add_page(pages, address, false) : NULL;
}

static bool is_free(const struct maps *maps, addr_t address)
{
    for (size_t i = 0; i < maps->list.count; i++)
        if (range_has(gap_before(maps, i), address))
            return true;
    return false;
}

static bool may_have_pads(const struct gate_pages *pages, const struct maps *maps, addr_t address)
{
    const struct gate_page *page = page_at(pages, address);
    return page ? page->has_pads : is_free(maps, address);
}

static bool take_pad(struct gate_pages *pages, const struct maps *maps, struct pad pad)
{
    const addr_t ends[] = {pad.range.start, pad.range.end - 1};
    vec_each (other, &pages->pads)
        if (range_overlaps(other->range, pad.range))
            return other->site == pad.site && other->range.start == pad.range.start;
    if (!may_have_pads(pages, maps, ends[0]) || !may_have_pads(pages, maps, ends[1]))
        return false;
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (!page_at(pages, ends[i]) && !add_page(pages, align_down(ends[i], page_size()), true))
            return false;
    vec_push(&pages->pads, pad);
    return true;
}

addr_t gate_pages_find_pad(struct gate_pages *pages, const struct maps *maps, addr_t site,
                           struct range within)
{
    enum {
        MOST_TRIES = 1024
    };
    addr_t at = within.start;
    for (int tries = 0; tries < MOST_TRIES && at < within.end; tries++) {
        if (take_pad(pages, maps, (struct pad){{at, at + PAD_SIZE}, site}))
            return at;
        bool is_near = may_have_pads(pages, maps, at);
        at = align_up(at + 1, is_near ? PAD_SIZE : MAX(page_size(), range_size(within) / 256));
    }
    return 0;
}

static uint64_t offset_in_piece(const struct gate_pages *pages, const struct gate_page *page)
{
    return pages->cache->geometry.tools_size -
           (uint64_t)(MAX_GATE_PAGES - (page - pages->list.items)) * page_size();
}

void gate_pages_write(const struct gate_pages *pages, addr_t address, struct bytes code)
{
    for (size_t done = 0, part; done < code.size; done += part) {
        const struct gate_page *page = page_at(pages, address + done);
        uint64_t offset = address + done - page->address;
        uint8_t *memory = cache_tools_piece(pages->cache) + offset_in_piece(pages, page) + offset;
        part = MIN(code.size - done, page_size() - offset);
        memcpy(memory, code.data + done, part);
        cache_sync_code(memory, part);
    }
}

static struct error *unmap_page(struct injection *injection, addr_t address)
{
    struct syscall call = {.number = SYS_munmap, .args = {address, page_size()}};
    return inject_call(injection, "unmap a gate", &call, NULL);
}

/* The target has no descriptor for the code file any more, but mremap can map a page of it again.
 * That would replace whatever is there, so the place is claimed first. */
static struct error *map_page(const struct gate_pages *pages, const struct gate_page *page,
                              struct injection *injection)
{
    const uint64_t populate_read = 22; /* since Linux 5.14; it spares the first hit a fault */
    const struct syscall claim = {.number = SYS_mmap,
                                  .args = {page->address, page_size(), PROT_NONE,
                                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
                                           (uint64_t)-1}};
    const struct syscall alias = {
        .number = SYS_mremap,
        .args = {pages->cache->geometry.tools + offset_in_piece(pages, page), 0, page_size(),
                 MREMAP_MAYMOVE | MREMAP_FIXED, page->address}};
    const struct syscall touch = {.number = SYS_madvise,
                                  .args = {page->address, page_size(), populate_read}};
    TRY(inject_call(injection, "find room for a gate", &claim, NULL));
    struct error *error = inject_call(injection, "map a gate", &alias, NULL);
    error_free(error ? unmap_page(injection, page->address)
                     : inject_call(injection, "touch a gate", &touch, NULL));
    return error;
}

struct error *gate_pages_map(struct gate_pages *pages, struct injection *injection)
{
    for (; pages->mapped < pages->list.count; pages->mapped++)
        TRY(map_page(pages, &pages->list.items[pages->mapped], injection));
    return NULL;
}

struct error *gate_pages_unmap(struct gate_pages *pages, struct injection *injection)
{
    for (; pages->mapped; pages->mapped--)
        TRY(unmap_page(injection, pages->list.items[pages->mapped - 1].address));
    return NULL;
}
