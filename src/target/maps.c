#include "target/maps.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* start-end rwxp offset major:minor inode name */
static bool parse_line(char *line, struct mapping *out)
{
    out->range.start = strtoull(line, &line, 16);
    if (*line != '-')
        return false;
    out->range.end = strtoull(line + 1, &line, 16);
    if (strnlen(line, sizeof " rwxp") < sizeof " rwxp")
        return false;
    out->readable = line[1] == 'r';
    out->writable = line[2] == 'w';
    out->executable = line[3] == 'x';
    out->shared = line[4] == 's';
    out->offset = strtoull(line + 5, &line, 16);
    unsigned major = (unsigned)strtoul(line, &line, 16);
    if (*line != ':')
        return false;
    out->device = makedev(major, (unsigned)strtoul(line + 1, &line, 16));
    out->inode = strtoull(line, &line, 10);
    out->name = line + strspn(line, " ");
    return true;
}

static bool is_plain_memory(const struct mapping *mapping)
{
    return !mapping->inode && !mapping->executable && !mapping->name[0];
}

static void add_mapping(struct maps_reader *reader, const struct mapping *mapping)
{
    struct maps *maps = &reader->maps;
    /* The file comes a page at a time, so a mapping that changed meanwhile may come twice. */
    while (maps->list.count && vec_last(&maps->list)->range.end > mapping->range.start) {
        struct mapping *last = vec_last(&maps->list);
        if (is_plain_memory(last) && last->range.start < mapping->range.start)
            last->range.end = mapping->range.start;
        else
            maps->list.count--;
    }
    reader->first_new = MIN(reader->first_new, maps->list.count);
    struct mapping *last = maps->list.count ? vec_last(&maps->list) : NULL;
    if (last && last->range.end == mapping->range.start && is_plain_memory(last) &&
        is_plain_memory(mapping) && !reader->wants_each)
        last->range.end = mapping->range.end;
    else
        vec_push(&maps->list, *mapping);
}

/* With room for more than the kernel's own buffer, each read gives whole lines. */
static bool read_some(struct maps_reader *reader)
{
    char buffer[KIB(128)];
    ssize_t size = read(reader->fd, buffer, sizeof buffer - 1);
    if (size < 0)
        return false;
    buffer[size] = '\0';
    reader->is_done = !size;
    char *rest = text_copy(buffer);
    vec_push(&reader->maps.texts, rest);
    struct mapping mapping;
    for (char *line; (line = strsep(&rest, "\n"));)
        if (parse_line(line, &mapping))
            add_mapping(reader, &mapping);
    return true;
}

struct error *maps_reader_step(const struct process *process, struct maps_reader *reader)
{
    if (!reader->is_open)
        reader->fd = process_open_file(process, process_live_thread(process), "maps", O_RDONLY);
    reader->is_open = reader->fd >= 0;
    reader->first_new = reader->maps.list.count;
    if (reader->is_open && read_some(reader))
        return NULL;
    return fail_errno("cannot read the mappings of pid %d", process->pid);
}

void maps_reader_reset(struct maps_reader *reader)
{
    if (reader->is_open)
        close(reader->fd);
    maps_free(&reader->maps);
    *reader = (struct maps_reader){0};
}

static struct error *read_all(const struct process *process, bool wants_each, struct maps *maps)
{
    AUTO(maps_reader_reset) struct maps_reader reader = {.wants_each = wants_each};
    maps_free(maps);
    while (!reader.is_done)
        TRY(maps_reader_step(process, &reader));
    *maps = reader.maps;
    reader.maps = (struct maps){0};
    return NULL;
}

struct error *maps_read(const struct process *process, struct maps *maps)
{
    return read_all(process, false, maps);
}

struct error *maps_read_each(const struct process *process, struct maps *maps)
{
    return read_all(process, true, maps);
}

void maps_free(struct maps *maps)
{
    vec_each (text, &maps->texts)
        free(*text);
    vec_free(&maps->texts);
    vec_free(&maps->list);
}

static int compare_with_mapping(const void *key, const void *item)
{
    addr_t address = *(const addr_t *)key;
    const struct mapping *mapping = item;
    return range_has(mapping->range, address) ? 0 : ORDER(address, mapping->range.start);
}

const struct mapping *maps_find(const struct maps *maps, addr_t address)
{
    if (!maps->list.count)
        return NULL;
    return bsearch(&address, maps->list.items, maps->list.count, sizeof(struct mapping),
                   compare_with_mapping);
}

/* Returns the index of the part from the address on. */
static size_t split(struct maps *maps, size_t index, addr_t at)
{
    if (at == maps->list.items[index].range.start)
        return index;
    vec_push(&maps->list, (struct mapping){0});
    struct mapping *first = &maps->list.items[index];
    memmove(first + 1, first, (maps->list.count - index - 1) * sizeof *first);
    first[0].range.end = first[1].range.start = at;
    return index + 1;
}

bool maps_protect(struct maps *maps, struct range range, uint64_t rights)
{
    const struct mapping *whole = maps_find(maps, range.start);
    if (!whole || whole->inode || range.end <= range.start || range.end > whole->range.end ||
        rights & ~(uint64_t)(PROT_READ | PROT_WRITE | PROT_EXEC))
        return false;
    size_t index = (size_t)(whole - maps->list.items);
    if (range.end < whole->range.end)
        split(maps, index, range.end);
    index = split(maps, index, range.start);
    struct mapping *own = &maps->list.items[index];
    own->readable = rights & PROT_READ;
    own->writable = rights & PROT_WRITE;
    own->executable = rights & PROT_EXEC;
    return true;
}

bool mapping_is_ours(const struct mapping *mapping)
{
    return mapping->shared && (!strcmp(mapping->name, "/memfd:" CODE_FILE_NAME " (deleted)") ||
                               !strcmp(mapping->name, "/memfd:" DATA_FILE_NAME " (deleted)"));
}

/* Even a private mapping shows what is written to its file, and these files exist to be written. */
static bool is_memory_file(const struct mapping *mapping)
{
    return !strncmp(mapping->name, "/memfd:", strlen("/memfd:"));
}

bool maps_may_change_unseen(const struct maps *maps, const struct mapping *mapping)
{
    if (mapping->writable || mapping->shared || is_memory_file(mapping))
        return true;
    vec_each (other, &maps->list)
        if (mapping->inode && other->shared && mapping_same_file(other, mapping))
            return true;
    return false;
}

static bool is_code_of(const struct image_layout *layout, const struct mapping *mapping)
{
    vec_each (segment, &layout->code)
        if (range_overlaps(*segment, mapping->range))
            return true;
    return false;
}

bool maps_read_layout(const struct process *process, const struct maps *maps,
                      const struct mapping *mapping, struct image_layout *out)
{
    /* Text that was moved to huge pages has no file, but still follows its header. */
    enum {
        MOST_CANDIDATES = 4
    };
    struct image_memory memory = process_image_memory(process);
    size_t candidates = 0;
    for (size_t i = (size_t)(mapping - maps->list.items) + 1;
         i-- && candidates < MOST_CANDIDATES;) {
        const struct mapping *header = &maps->list.items[i];
        bool related = mapping->inode ? mapping_same_file(header, mapping) : header->inode != 0;
        if (header->offset || header->shared || !(related || header == mapping))
            continue;
        candidates++;
        if (!image_layout_read(&memory, header->range.start, out))
            continue;
        if (is_code_of(out, mapping))
            return true;
        image_layout_free(out);
    }
    *out = (struct image_layout){0};
    return false;
}

bool maps_is_part_of_module(const struct process *process, const struct maps *maps,
                            const struct mapping *mapping)
{
    vec_each (other, &maps->list) {
        struct image_layout layout;
        if (other == mapping || !other->executable || !mapping->inode ||
            !mapping_same_file(other, mapping) || !maps_read_layout(process, maps, other, &layout))
            continue;
        image_layout_free(&layout);
        return true;
    }
    return false;
}

size_t maps_read_stack(const struct process *process, const struct maps *maps, addr_t sp,
                       addr_t *words, size_t most)
{
    addr_t start = align_down(sp, sizeof *words);
    const struct mapping *stack = maps_find(maps, start);
    size_t size = stack && !stack->inode ? MIN(most * sizeof *words, stack->range.end - start) : 0;
    return (size_t)MAX(pread(process->memory, words, size, (off_t)start), 0) / sizeof *words;
}

/* Looks before it opens: opening a device or a FIFO can have effects. */
static int open_if_mapped(int directory, const char *path, const struct mapping *mapping)
{
    struct stat status;
    AUTO(fd_drop) int handle = openat(directory, path, O_PATH | O_CLOEXEC);
    if (handle < 0 || fstat(handle, &status) || !S_ISREG(status.st_mode) ||
        status.st_ino != mapping->inode)
        return -1;
    AUTO(mem_drop) char *own_path = text_format("/proc/self/fd/%d", handle);
    return open(own_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int maps_open_file(const struct process *process, const struct mapping *mapping)
{
    if (!mapping->inode)
        return -1;
    AUTO(mem_drop)
    char *link =
        text_format("map_files/%" PRIx64 "-%" PRIx64, mapping->range.start, mapping->range.end);
    int fd = open_if_mapped(process->directory, link, mapping);
    if (fd < 0 && mapping->name[0] == '/')
        fd = open_if_mapped(process->root, mapping->name + 1, mapping);
    if (fd < 0)
        fd = open_if_mapped(process->directory, "exe", mapping);
    return fd;
}
