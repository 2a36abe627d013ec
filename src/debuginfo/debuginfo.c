#include "debuginfo/debuginfo.h"

#include "debuginfo/search.h"

struct files {
    bool has_sought_module;
    bool has_sought_debug_file;
    bool has_sought_inlines;
    int module_fd;
    int debug_fd;
    Elf *module;
    struct image_names *names;
    struct inlines *inlines;
};

struct debuginfo {
    struct catalog *catalog;
    const name_list *named;
    struct files *files; /* by the binary's index, and one for the unknown */
};

struct debuginfo *debuginfo_new(struct catalog *catalog, const name_list *files)
{
    struct debuginfo *d = NEW(struct debuginfo);
    *d = (struct debuginfo){catalog, files,
                            mem_zeroed(catalog->binaries.count + 1, sizeof *d->files)};
    for (size_t i = 0; i <= catalog->binaries.count; i++)
        d->files[i].module_fd = d->files[i].debug_fd = -1;
    return d;
}

static void close_files(struct files *files)
{
    inlines_free(files->inlines);
    if (files->names)
        image_names_free(files->names);
    elf_end(files->module);
    fd_drop(&files->module_fd);
    fd_drop(&files->debug_fd);
    *files = (struct files){.module_fd = -1, .debug_fd = -1};
}

void debuginfo_drop(struct debuginfo **debuginfo)
{
    struct debuginfo *d = TAKE(*debuginfo);
    if (!d)
        return;
    for (size_t i = 0; i <= d->catalog->binaries.count; i++)
        close_files(&d->files[i]);
    free(d->files);
    free(d);
}

static struct files *with_module(struct debuginfo *d, const struct binary *binary)
{
    struct files *files = &d->files[binary->index];
    if (!files->has_sought_module && binary->path[0] != '[')
        files->module_fd = search_module(binary, d->named);
    files->has_sought_module = true;
    return files;
}

static struct files *with_debug_file(struct debuginfo *d, const struct binary *binary)
{
    struct files *files = with_module(d, binary);
    if (!files->has_sought_debug_file && binary->path[0] != '[')
        files->debug_fd = search_debug_file(binary, files->module_fd, d->named);
    files->has_sought_debug_file = true;
    return files;
}

Elf *debuginfo_module(struct debuginfo *debuginfo, const struct binary *binary)
{
    struct files *files = with_module(debuginfo, binary);
    if (!files->module)
        files->module = search_open(files->module_fd, binary);
    return files->module;
}

struct image_names *debuginfo_names(struct debuginfo *debuginfo, const struct binary *binary)
{
    struct files *files = with_debug_file(debuginfo, binary);
    uint8_t id[MAX_BUILD_ID];
    if (!files->names)
        files->names = image_names_load_from(
            files->module_fd, files->debug_fd,
            (struct bytes){id, bytes_from_hex(binary->build_id, id, sizeof id)});
    return files->names;
}

static struct inlines *inlines_of(struct debuginfo *d, const struct binary *binary)
{
    struct files *files = with_debug_file(d, binary);
    if (!files->has_sought_inlines)
        files->inlines = inlines_open(search_open(files->debug_fd, binary), &d->catalog->texts);
    files->has_sought_inlines = true;
    return files->inlines;
}

const struct inlined *debuginfo_inlined_at(struct debuginfo *debuginfo, struct location location)
{
    struct inlines *inlines = inlines_of(debuginfo, location.binary);
    return inlines ? inlines_at(inlines, location.address) : NULL;
}

unsigned debuginfo_dwarf_version(struct debuginfo *debuginfo, const struct binary *binary)
{
    const struct inlines *inlines = inlines_of(debuginfo, binary);
    return inlines ? inlines_dwarf_version(inlines) : 0;
}

static void find_names(struct image_names *names, struct range code, struct texts *texts,
                       struct binary *out)
{
    struct range rest = code;
    for (const struct image_symbol *symbol; (symbol = image_symbols_find(&names->symbols, rest));
         rest.start = symbol->range.end) {
        AUTO(mem_drop) char *name = image_symbol_name(symbol);
        spans_add(&out->symbols, symbol->range, texts_keep(texts, name), 0);
    }
    for (struct image_line line; names->lines && image_lines_find(names->lines, code, &line);
         code.start = line.range.end)
        spans_add(&out->lines, line.range, texts_keep(texts, line.file), line.line);
}

static void add_missing(struct spans *known, struct spans *found)
{
    size_t missing = 0;
    vec_each (span, found) {
        const struct span *same = spans_find(known, span->range.start);
        if (!same || same->range.start != span->range.start)
            found->items[missing++] = *span;
    }
    for (size_t i = 0; i < missing; i++)
        vec_push(known, found->items[i]);
    spans_index(known);
}

static void complete(struct debuginfo *d, struct binary *binary)
{
    const struct files *files = with_debug_file(d, binary);
    if (files->debug_fd >= 0 || (d->named->count && files->module_fd >= 0)) {
        AUTO(binary_free) struct binary found = {0};
        vec_each (span, &binary->functions)
            find_names(debuginfo_names(d, binary), span->range, &d->catalog->texts, &found);
        add_missing(&binary->symbols, &found.symbols);
        add_missing(&binary->lines, &found.lines);
    }
    close_files(&d->files[binary->index]);
}

void debuginfo_complete_names(struct debuginfo *debuginfo)
{
    vec_each (binary, &debuginfo->catalog->binaries)
        if (!(*binary)->is_left_out && !(*binary)->lines.count && (*binary)->functions.count)
            complete(debuginfo, *binary);
}
