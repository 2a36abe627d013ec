#include "target/likeness.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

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
    for (uint64_t page = range.start / page_size, end = (range.end + page_size - 1) / page_size;
         page < end;) {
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

static int open_pagemap(const struct process *process)
{
    return process_open_file(process, process_live_thread(process), "pagemap", O_RDONLY);
}

bool likeness_shows_file(const struct process *process, struct range range)
{
    AUTO(fd_drop) int pagemap = open_pagemap(process);
    return shows_its_file(pagemap, range);
}

static void describe_status(const struct process *process, pid_t tid, FILE *out)
{
    static const char *const fields[] = {
        "\nUid:",    "\nGid:",        "\nGroups:",         "\nCapPrm:",
        "\nCapEff:", "\nNoNewPrivs:", "\nSeccomp_filters:"};
    AUTO(mem_drop) char *status = process_read_file(process, tid, "status", NULL);
    for (size_t i = 0; status && i < COUNT_OF(fields); i++) {
        const char *line = strstr(status, fields[i]);
        if (line)
            fprintf(out, "%.*s", (int)strcspn(line + 1, "\n") + 1, line);
    }
}

static char *rights_of(const struct process *process)
{
    static const char *const places[] = {"root", "ns/mnt", "ns/user", "ns/net", "ns/pid"};
    pid_t tid = process_live_thread(process);
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        abort();
    describe_status(process, tid, out);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO(fd_drop) int fd = process_open_file(process, tid, places[i], O_PATH);
        struct stat status = {0};
        fstat(fd, &status);
        fprintf(out, " %jx:%jx", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    }
    AUTO(mem_drop) char *label = process_read_file(process, tid, "attr/current", NULL);
    fputs(label ? label : "", out);
    (void)fclose(out);
    return text;
}

/* perch's own stub leaves a private copy of a page of the vDSO, so that is judged by its bytes. */
static uint64_t hash_of(const struct process *process, struct range range)
{
    size_t size = MIN(range_size(range), KIB(64));
    AUTO(mem_drop) uint8_t *bytes = mem_zeroed(size, 1);
    process_read(process, range.start, bytes, size);
    return XXH3_64bits(bytes, size);
}

struct likeness likeness_of(const struct process *process, const struct maps *maps)
{
    struct likeness likeness = {.rights = rights_of(process)};
    AUTO(fd_drop) int pagemap = open_pagemap(process);
    vec_each (mapping, &maps->list) {
        if (!mapping->executable || mapping_is_ours(mapping) ||
            !strcmp(mapping->name, "[vsyscall]"))
            continue;
        struct code_place place = {mapping->range, mapping->offset, mapping->device, mapping->inode,
                                   maps_may_change_unseen(maps, mapping)};
        if (!strcmp(mapping->name, "[vdso]")) {
            place.inode = hash_of(process, mapping->range);
        } else if (!place.may_change && !(place.inode && shows_its_file(pagemap, place.range))) {
            likeness_free(&likeness);
            break;
        }
        vec_push(&likeness.places, place);
    }
    return likeness;
}

bool likeness_equal(const struct likeness *a, const struct likeness *b)
{
    size_t count = a->places.count;
    return count && count == b->places.count && !strcmp(a->rights, b->rights) &&
           !memcmp(a->places.items, b->places.items, count * sizeof *a->places.items);
}

void likeness_free(struct likeness *likeness)
{
    vec_free(&likeness->places);
    free(TAKE(likeness->rights));
}
