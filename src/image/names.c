#include "image/names.h"

#include "image/debug_file.h"

static bool is_complete(const struct image_names *names)
{
    struct image_section symbols;
    return names->lines && image_section_of_type(names->module, SHT_SYMTAB, &symbols);
}

/* With a root, it looks for the debug file itself. */
static struct image_names *load(int file, int debug_file, const int *root, struct bytes build_id)
{
    struct image_names *names = NEW(struct image_names);
    AUTO(image_layout_free) struct image_layout layout = {0};
    names->module = image_file_open(file, build_id);
    if (names->module) {
        image_file_layout(names->module, file, &layout);
        names->lines = image_lines_read(names->module);
    }

    AUTO(fd_drop) int found = -1;
    if (!is_complete(names))
        names->debug = root ? image_debug_file_find(*root, build_id, &found)
                            : image_file_open(debug_file, build_id);
    if (names->debug && !names->lines)
        names->lines = image_lines_read(names->debug);
    names->symbols = image_symbols_read(names->module, names->debug, &layout);

    elf_cntl(names->module, ELF_C_FDDONE);
    elf_cntl(names->debug, ELF_C_FDDONE);
    return names;
}

struct image_names *image_names_load(int file, int root, struct bytes build_id)
{
    return load(file, -1, &root, build_id);
}

struct image_names *image_names_load_from(int file, int debug_file, struct bytes build_id)
{
    return load(file, debug_file, NULL, build_id);
}

void image_names_free(struct image_names *names)
{
    image_symbols_free(&names->symbols);
    image_lines_free(names->lines);
    elf_end(names->module);
    elf_end(names->debug);
    free(names);
}
