/* The parts of a process's memory that have been touched, from its page tables. */
#include "tool/internal.h"

#include <fcntl.h>
#include <unistd.h>

struct survey {
    const struct perch_process *process;
    uint64_t shadow;
    int pagemap;
    bool (*visit)(perch_addr, perch_addr, void *);
    void *context;
    bool wants_own_pages; /* and not a file's */
    struct range stretch; /* that is still growing */
    bool is_over;
};

static void end_stretch(struct survey *survey)
{
    if (range_size(survey->stretch) && !survey->is_over)
        survey->is_over =
            !survey->visit(survey->stretch.start, survey->stretch.end, survey->context);
    survey->stretch = (struct range){0};
}

static void add(struct survey *survey, struct range range)
{
    if (range.start != survey->stretch.end) {
        end_stretch(survey);
        survey->stretch.start = range.start;
    }
    survey->stretch.end = range.end;
}

/* Returns how far it has come in the range. */
static addr_t look_at_some(struct survey *survey, struct range range)
{
    const uint64_t swapped_or_present = UINT64_C(3) << 62;
    const uint64_t of_file = UINT64_C(1) << 61;
    uint64_t entries[4096];
    uint64_t page = (uint64_t)getpagesize();
    uint64_t shadow = survey->shadow;
    uint64_t each = page << shadow_granule_bits(shadow) >> shadow_byte_bits(shadow);
    addr_t place = shadow ? shadow_of(survey->process, shadow, range.start) : range.start;
    addr_t first =
        range.start - (place % page << shadow_granule_bits(shadow) >> shadow_byte_bits(shadow));
    addr_t end = MIN(range.start + shadow_piece(range.start, range_size(range)),
                     first + COUNT_OF(entries) * each);
    size_t size = align_up(end - first, each) / each * sizeof *entries;
    ssize_t got =
        place ? pread(survey->pagemap, entries, size, (off_t)(place / page * sizeof *entries)) : 0;
    for (size_t i = 0; i < (size_t)MAX(got, 0) / sizeof *entries; i++)
        if (entries[i] & swapped_or_present && !(survey->wants_own_pages && entries[i] & of_file))
            add(survey, (struct range){MAX(first + i * each, range.start),
                                       MIN(first + (i + 1) * each, end)});
    toolbox_beat();
    return end;
}

/* Reading one can have effects. */
static bool may_be_device(const struct mapping *mapping)
{
    const char *name = mapping->name;
    bool is_memory = !strncmp(name, "/dev/zero", strlen("/dev/zero")) ||
                     !strncmp(name, "/dev/shm/", strlen("/dev/shm/"));
    return (!strncmp(name, "/dev/", strlen("/dev/")) && !is_memory) ||
           !strncmp(name, "/sys/", strlen("/sys/")) ||
           !strncmp(name, "anon_inode:", strlen("anon_inode:"));
}

void perch_process_memory(const struct perch_process *process, perch_shadow_id shadow_or_0,
                          bool (*visit)(perch_addr start, perch_addr end, void *), void *context)
{
    AUTO(maps_free) struct maps maps = {0};
    if (!process->piece || !succeeded(maps_read_each(process->live, &maps)))
        return;
    AUTO(fd_drop)
    int pagemap =
        process_open_file(process->live, process_live_thread(process->live), "pagemap", O_RDONLY);
    struct survey survey = {process, shadow_or_0, pagemap, visit, .context = context};
    vec_each (mapping, &maps.list) {
        bool may_have_been_written =
            mapping->writable ||
            (!mapping->shared && !mapping->executable && *mapping->name != '[');
        if (!may_have_been_written || !mapping_is_programs(process, mapping) ||
            may_be_device(mapping))
            continue;
        survey.wants_own_pages = !mapping->writable && !shadow_or_0;
        for (addr_t at = mapping->range.start; at < mapping->range.end && !survey.is_over;)
            at = look_at_some(&survey, (struct range){at, mapping->range.end});
        end_stretch(&survey);
    }
}
