/* What the modules of one file share. Addresses are ELF addresses. */
#pragma once

#include "base/texts.h"
#include "debuginfo/inlines.h"
#include "image/lines.h"
#include "image/scopes.h"
#include "image/symbols.h"

#include <sys/stat.h>

struct module_file {
    struct stat status; /* zero without a descriptor */
    uint8_t build_id[64];
    size_t build_id_size;
    int fd; /* any of these four may be missing */
    int debug_fd;
    Elf *elf;
    Elf *debug;
    struct texts texts;

    /* The functions below fill these in. */
    bool has_layout, has_symbols, has_aliases, has_lines, has_scopes, has_inlines;
    struct image_layout layout;
    struct image_symbols symbols;
    struct image_aliases aliases;
    struct image_lines *lines;
    int lines_fd; /* the one of the two that those are from */
    struct image_scopes *scopes;
    struct inlines *inlines;
    struct map demangled[2]; /* by the symbol's pointer: without parameters, and with them */
};

/* With the arguments of tool_module_new. It lasts until module_files_free. */
struct module_file *module_file_get(int fd, int root, struct bytes build_id);
void module_files_free(void);

const struct image_layout *module_file_layout(struct module_file *file);
const struct image_symbols *module_file_symbols(struct module_file *file);
const struct image_aliases *module_file_aliases(struct module_file *file);

/* These three may be NULL. */
struct image_lines *module_file_lines(struct module_file *file);
struct image_scopes *module_file_scopes(struct module_file *file);
struct inlines *module_file_inlines(struct module_file *file);

/* The symbol must last as long as the file, and so does the result. */
const char *module_file_demangle(struct module_file *file, const char *symbol,
                                 bool with_parameters);
