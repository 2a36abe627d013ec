#include "adapt/sites.h"

#include "adapt/components.h"
#include "base/demangle.h"
#include "image/debug_file.h"
#include "image/frames.h"
#include "image/symbols.h"
#include "judge/series.h"

#include <fnmatch.h>
#include <inttypes.h>

enum {
    MOST_FILES = 1024,
    FILE_LIFE = 2 * SERIES_LENGTH, /* sampled ticks without it; then no baseline has it either */
    MOST_SITES = 1 << 18,          /* that are remembered of one file */
};

struct code_file {
    char *path;
    int fd; /* which keeps its inode from becoming another file's; or -1 */
    unsigned age;
    bool is_system;
    Elf *module; /* these two hold the symbols' text; either may be NULL */
    Elf *debug;
    struct image_layout layout;
    struct image_symbols symbols;
    struct image_frames *frames;
    VEC(GElf_Phdr) segments;
    struct map sites;     /* by offset in the file */
    struct map functions; /* by ELF address */
};

static bool is_system(const char *path)
{
    static const char *const patterns[] = {
        "libc.so*",     "libc-2.*",     "libc.musl-*", "ld-*",      "libm.so*",
        "libpthread*",  "librt.so*",    "libstdc++*",  "libc++*",   "libgcc_s*",
        "libjemalloc*", "libtcmalloc*", "libaio*",     "liburing*", "\\[vdso]",
    };
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (!fnmatch(patterns[i], basename(path), 0))
            return true;
    return false;
}

static struct code_file *file_load(const struct process *process, const struct mapping *mapping)
{
    struct code_file *file = NEW(struct code_file);
    file->path = text_copy(*mapping->name ? mapping->name : "[anon]");
    file->is_system = is_system(file->path);
    int fd = file->fd = maps_open_file(process, mapping);
    AUTO(fd_drop) int debug_fd = -1;
    if (!image_file_identify(fd, &file->layout))
        return file;

    struct bytes build_id = {file->layout.build_id, file->layout.build_id_size};
    file->module = image_file_open(fd, build_id);
    file->debug = image_debug_file_find(process->root, build_id, &debug_fd);
    file->symbols = image_symbols_read(file->module, file->debug, &file->layout);
    file->frames = image_frames_read(fd, build_id);
    GElf_Phdr segment;
    for (int i = 0; i < UINT8_MAX && gelf_getphdr(file->module, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            vec_push(&file->segments, segment);
    elf_cntl(file->module, ELF_C_FDDONE);
    elf_cntl(file->debug, ELF_C_FDDONE);
    return file;
}

static void forget_sites(struct code_file *file)
{
    map_each (entry, &file->sites)
        free(map_pointer(entry->value));
    map_free(&file->sites);
}

static void file_free(struct code_file *file)
{
    forget_sites(file);
    map_free(&file->functions);
    vec_free(&file->segments);
    image_frames_free(file->frames);
    image_symbols_free(&file->symbols);
    image_layout_free(&file->layout);
    elf_end(file->module);
    elf_end(file->debug);
    fd_drop(&file->fd);
    free(file->path);
    free(file);
}

static uint32_t add_function(struct sites *sites, const struct code_file *file, addr_t start,
                             const struct image_symbol *symbol)
{
    if (sites->journal->functions.count == JOURNAL_MOST_FRAMES)
        return 0;
    AUTO(mem_drop) char *mangled = symbol ? image_symbol_name(symbol) : NULL;
    AUTO(mem_drop)
    char *name = symbol  ? demangle(mangled, false)
                 : start ? text_format("%s+%#" PRIx64, basename(file->path), start)
                         : text_copy(basename(file->path));
    bool is_stub = symbol && symbol->kind == IMAGE_SYMBOL_STUB;
    uint32_t function = journal_add_function(
        sites->journal,
        (struct journal_function){name, file->path, start, symbol, file->is_system || is_stub});
    if (mangled)
        map_set_pointer(&sites->symbols, function, TAKE(mangled));
    return function;
}

static struct site *site_new(struct sites *sites, struct code_file *file, uint64_t offset)
{
    addr_t address = 0;
    vec_each (segment, &file->segments)
        if (offset - segment->p_offset < segment->p_filesz)
            address = segment->p_vaddr + offset - segment->p_offset;
    const struct image_symbol *symbol =
        image_symbols_find(&file->symbols, (struct range){address, address + 1});
    addr_t start = symbol ? symbol->range.start : image_function_at(&file->layout, address).start;
    if (!map_get(&file->functions, start))
        map_set(&file->functions, start, add_function(sites, file, start, symbol) + UINT64_C(1));

    struct site *site = NEW(struct site);
    site->function = (uint32_t)(map_get(&file->functions, start) - 1);
    site->depth = (uint32_t)(address - start);
    site->way_out = way_out_at(file->frames, address);
    if (symbol && site->function)
        site->component = component_of_call(sites_symbol(sites, site->function));
    return site;
}

/* All code with no file counts as one function, and the vDSO as another. */
const struct site *sites_find(struct sites *sites, const struct process *process,
                              const struct maps *maps, addr_t address)
{
    const struct mapping *mapping = maps_find(maps, address);
    if (!mapping || !mapping->executable)
        return NULL;
    uint64_t key = mapping->inode ? mapping->inode ^ mapping->device << 40
                                  : UINT64_MAX - !strcmp(mapping->name, "[vdso]");
    struct code_file *file = map_get_pointer(&sites->files, key);
    if (!file && sites->files.count == MOST_FILES)
        return NULL;
    if (!file)
        map_set_pointer(&sites->files, key, file = file_load(process, mapping));
    file->age = 0;

    uint64_t offset = file->module ? address - mapping->range.start + mapping->offset : 0;
    struct site *site = map_get_pointer(&file->sites, offset);
    if (!site)
        map_set_pointer(&file->sites, offset, site = site_new(sites, file, offset));
    return site;
}

void sites_trim(struct sites *sites)
{
    if (sites->kinships.count > MOST_SITES)
        map_free(&sites->kinships);
    uint64_t oldest = 0;
    map_each (entry, &sites->files) {
        struct code_file *file = map_pointer(entry->value);
        if (file->sites.count > MOST_SITES)
            forget_sites(file);
        oldest = file->age++ > FILE_LIFE ? entry->key : oldest;
    }
    if (!oldest)
        return;
    file_free(map_get_pointer(&sites->files, oldest));
    map_remove(&sites->files, oldest);
}

const char *sites_symbol(const struct sites *sites, uint32_t function)
{
    return map_get_pointer(&sites->symbols, function);
}

void sites_free(struct sites *sites)
{
    map_each (entry, &sites->files)
        file_free(map_pointer(entry->value));
    map_each (entry, &sites->symbols)
        free(map_pointer(entry->value));
    map_free(&sites->files);
    map_free(&sites->symbols);
    map_free(&sites->kinships);
}
