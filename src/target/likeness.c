#include "target/likeness.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool is_private_copy(uint64_t pagemap_entry)
{
    const uint64_t of_file = UINT64_C(1) << 61;
    const uint64_t swapped_or_present = UINT64_C(3) << 62;
    return pagemap_entry & swapped_or_present && !(pagemap_entry & of_file);
}

static bool shows_its_file(int pagemap, struct range range)
{
    uint64_t entries[2048];
    uint64_t page_size = (uint64_t)getpagesize();
    for (uint64_t page = range.start / page_size, end = range.end / page_size; page < end;) {
        size_t count = MIN(end - page, COUNT_OF(entries));
        ssize_t size = (ssize_t)(count * sizeof *entries);
        if (pread(pagemap, entries, (size_t)size, (off_t)(page * sizeof *entries)) != size)
            return false;
        for (size_t i = 0; i < count; i++)
            if (is_private_copy(entries[i]))
                return false;
        page += count;
    }
    return true;
}

struct likeness likeness_of(const struct process *process, const struct maps *maps)
{
    struct likeness likeness = {0};
    AUTO(fd_drop)
    int pagemap = process_open_file(process, process_live_thread(process), "pagemap", O_RDONLY);
    vec_each (mapping, &maps->list) {
        if (!mapping->executable || mapping_is_ours(mapping) ||
            !strcmp(mapping->name, "[vsyscall]"))
            continue;
        bool may_change = maps_may_change_unseen(maps, mapping);
        bool has_file = mapping->inode || !strcmp(mapping->name, "[vdso]");
        if (!may_change && !(has_file && shows_its_file(pagemap, mapping->range))) {
            likeness_free(&likeness);
            break;
        }
        vec_push(&likeness.places,
                 (struct code_place){mapping->range, mapping->offset, mapping->device,
                                     mapping->inode, may_change});
    }
    return likeness;
}

bool likeness_equal(const struct likeness *a, const struct likeness *b)
{
    size_t count = a->places.count;
    return count && count == b->places.count &&
           !memcmp(a->places.items, b->places.items, count * sizeof *a->places.items);
}

void likeness_free(struct likeness *likeness)
{
    vec_free(&likeness->places);
}
