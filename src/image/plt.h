/* The stubs through which a module calls what is resolved at run time. No symbol names them. */
#pragma once

#include "image/file.h"

struct image_stub {
    struct range range;
    const char *callee; /* lives as long as the file; NULL if unknown */
    addr_t resolver;    /* instead of a callee: the module's own IFUNC that picks one; or 0 */
};

struct image_plt {
    VEC(struct image_stub) stubs;
};

/* Finds none for a CPU whose stubs it cannot read. The caller frees the vector. */
struct image_plt image_plt_read(Elf *elf);
