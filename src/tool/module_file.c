#include "tool/module_file.h"

#include "base/demangle.h"
#include "image/debug_file.h"

#include <string.h>

static VEC(struct module_file *) files;

static struct bytes build_id_of(const struct module_file *file)
{
    return (struct bytes){file->build_id, file->build_id_size};
}

/* Its descriptor keeps the inode's number from being used again, but not the file from changing. */
static bool is_same(const struct module_file *a, const struct module_file *b)
{
    return a->status.st_dev == b->status.st_dev && a->status.st_ino == b->status.st_ino &&
           a->status.st_mtim.tv_sec == b->status.st_mtim.tv_sec &&
           a->status.st_mtim.tv_nsec == b->status.st_mtim.tv_nsec &&
           a->build_id_size == b->build_id_size &&
           memcmp(a->build_id, b->build_id, a->build_id_size) == 0;
}

struct module_file *module_file_get(int fd, int root, struct bytes build_id)
{
    AUTO(mem_drop) struct module_file *file = NEW(struct module_file);
    file->build_id_size = MIN(build_id.size, sizeof file->build_id);
    if (build_id.size > 0)
        memcpy(file->build_id, build_id.data, file->build_id_size);
    if (fd >= 0 && fstat(fd, &file->status) != 0)
        fd_drop(&fd);
    vec_each (known, &files) {
        if (is_same(*known, file)) {
            fd_drop(&fd);
            return *known;
        }
    }
    file->fd = fd;
    file->elf = image_file_open(fd, build_id);
    file->debug = image_debug_file_find(root, build_id, &file->debug_fd);
    vec_push(&files, file);
    return TAKE(file);
}

static void file_free(struct module_file *file)
{
    for (size_t i = 0; i < COUNT_OF(file->demangled); i++) {
        map_each (entry, &file->demangled[i])
            free(map_pointer(entry->value));
        map_free(&file->demangled[i]);
    }
    inlines_free(file->inlines);
    image_scopes_free(file->scopes);
    image_lines_free(file->lines);
    vec_free(&file->aliases.sorted);
    vec_free(&file->aliases.ifuncs);
    image_symbols_free(&file->symbols);
    image_layout_free(&file->layout);
    texts_free(&file->texts);
    elf_end(file->elf);
    elf_end(file->debug);
    fd_drop(&file->fd);
    fd_drop(&file->debug_fd);
    free(file);
}

void module_files_free(void)
{
    vec_each (file, &files)
        file_free(*file);
    vec_free(&files);
}

static bool is_first_time(bool *has_been)
{
    bool is_first = !*has_been;
    *has_been = true;
    return is_first;
}

const struct image_layout *module_file_layout(struct module_file *file)
{
    if (is_first_time(&file->has_layout) && file->elf)
        image_file_layout(file->elf, file->fd, &file->layout);
    return &file->layout;
}

const struct image_symbols *module_file_symbols(struct module_file *file)
{
    if (is_first_time(&file->has_symbols))
        file->symbols = image_symbols_read(file->elf, file->debug, module_file_layout(file));
    return &file->symbols;
}

const struct image_aliases *module_file_aliases(struct module_file *file)
{
    if (is_first_time(&file->has_aliases))
        file->aliases = image_aliases_read(file->elf, file->debug, module_file_layout(file));
    return &file->aliases;
}

struct image_lines *module_file_lines(struct module_file *file)
{
    if (!is_first_time(&file->has_lines))
        return file->lines;
    file->lines = file->elf ? image_lines_read(file->elf) : NULL;
    file->lines_fd = file->lines ? file->fd : file->debug_fd;
    if (!file->lines && file->debug)
        file->lines = image_lines_read(file->debug);
    return file->lines;
}

struct image_scopes *module_file_scopes(struct module_file *file)
{
    if (is_first_time(&file->has_scopes) && module_file_lines(file))
        file->scopes = image_scopes_open(file->lines_fd, build_id_of(file));
    return file->scopes;
}

struct inlines *module_file_inlines(struct module_file *file)
{
    if (is_first_time(&file->has_inlines) && module_file_lines(file))
        file->inlines =
            inlines_open(image_file_open(file->lines_fd, build_id_of(file)), &file->texts);
    return file->inlines;
}

const char *module_file_demangle(struct module_file *file, const char *symbol, bool with_parameters)
{
    struct map *known = &file->demangled[with_parameters];
    char *name = map_get_pointer(known, (uintptr_t)symbol);
    if (!name) {
        name = demangle(symbol, with_parameters);
        map_set_pointer(known, (uintptr_t)symbol, name);
    }
    return name;
}
