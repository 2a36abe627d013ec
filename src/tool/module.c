#include "tool/module.h"

#include "base/file.h"
#include "tool/module_file.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

static VEC(struct perch_module *) modules;

/* A server that has outlived an upgrade still goes by its name. */
static char *path_without_remark(const char *path)
{
    static const char remark[] = " (deleted)";
    size_t length = strlen(path);
    if (length > strlen(remark) && strcmp(path + length - strlen(remark), remark) == 0)
        length -= strlen(remark);
    return text_format("%.*s", (int)length, path);
}

struct perch_module *tool_module_new(struct perch_module facts, int file, int root,
                                     struct bytes build_id)
{
    struct perch_module *module = NEW(struct perch_module);
    *module = facts;
    module->path = path_without_remark(facts.path);
    module->file = module_file_get(file, root, build_id);
    module->functions = (struct map){0};
    module->markers = NULL;
    vec_push(&modules, module);
    return module;
}

static void module_free(struct perch_module *module)
{
    map_each (entry, &module->functions)
        free(map_pointer(entry->value));
    map_free(&module->functions);
    intervals_free(&module->named);
    module_markers_free(module->markers);
    free(module->path);
    free(module);
}

void tool_modules_free(void)
{
    vec_each (module, &modules)
        module_free(*module);
    vec_free(&modules);
    module_files_free();
}

struct perch_module *perch_module_open(const char *path)
{
    if (!path)
        return NULL;
    int fd = file_open_regular(path);
    AUTO(image_layout_free) struct image_layout layout = {0};
    struct stat status;
    if (!image_file_identify(fd, &layout) || fstat(fd, &status) != 0) {
        fd_drop(&fd);
        return NULL;
    }
    struct perch_module facts = {
        .path = (char *)path, .device = status.st_dev, .inode = status.st_ino};
    if (layout.code.count > 0)
        facts.code = (struct range){layout.code.items[0].start, vec_last(&layout.code)->end};
    return tool_module_new(facts, fd, -1, (struct bytes){layout.build_id, layout.build_id_size});
}

struct perch_process *perch_module_process(const struct perch_module *module)
{
    return module ? module->process : NULL;
}

const char *perch_module_path(const struct perch_module *module)
{
    return module ? module->path : NULL;
}

perch_addr perch_module_code(const struct perch_module *module, perch_addr *end)
{
    *end = module ? module->code.end : 0;
    return module ? module->code.start : 0;
}

uint64_t perch_module_bias(const struct perch_module *module)
{
    return module ? module->bias : 0;
}

/* On an overlay or a subvolume, a mapping shows another device than its file does. */
static bool is_file_at(const struct perch_module *module, const char *path)
{
    const struct stat *opened = &module->file->status;
    struct stat status;
    return stat(path, &status) == 0 &&
           ((status.st_dev == module->device && status.st_ino == module->inode) ||
            (status.st_dev == opened->st_dev && status.st_ino == opened->st_ino));
}

static bool fits(const char *pattern, const char *text)
{
    return strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0;
}

/* An ending starts with a dot, or with a version as in libc-2.31.so. */
static bool fits_without_ending(const char *pattern, const char *name)
{
    AUTO(mem_drop) char *stem = text_copy(name);
    for (char *end = stem + strlen(stem); end > stem; end--) {
        if (end[0] && end[0] != '.' && !(end[0] == '-' && isdigit((uint8_t)name[end - stem + 1])))
            continue;
        *end = '\0';
        if (fits(pattern, stem))
            return true;
    }
    return false;
}

bool perch_module_matches(const struct perch_module *module, const char *name)
{
    if (!module)
        return false;
    if (!name || fits(name, module->path))
        return true;
    if (module->is_jit)
        return !strcmp(name, JIT_MODULE);
    const char *base = basename(module->path);
    bool is_library = strncmp(base, "lib", strlen("lib")) == 0 && strstr(base, ".so");
    return fits_without_ending(name, base) ||
           (is_library && fits_without_ending(name, base + strlen("lib"))) ||
           is_file_at(module, name);
}
