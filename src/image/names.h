/* The symbols and source lines of one module, from its file and its separate debug file.
 * All addresses are ELF addresses. A name may be missing, but is never another build's. */
#pragma once

#include "image/lines.h"
#include "image/symbols.h"

struct image_names {
    struct image_symbols symbols;
    struct image_lines *lines; /* NULL if there are none */
    Elf *module;               /* these two hold the text of the above; either may be NULL */
    Elf *debug;
};

/* `file` is the module's own, and is ignored unless it has this build id. What it lacks is looked
 * for under `root`, then under our own root. Either descriptor may be -1; both stay the caller's,
 * and are not used again. */
struct image_names *image_names_load(int file, int root, struct bytes build_id);

/* The same with a debug file that the caller has found. */
struct image_names *image_names_load_from(int file, int debug_file, struct bytes build_id);

void image_names_free(struct image_names *names);
