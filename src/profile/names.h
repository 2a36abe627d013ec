/* What to call a location. All text here comes from the trace, and is untrusted. */
#pragma once

#include "trace/catalog.h"

struct function {
    struct location start;
    const char *symbol; /* mangled; NULL for stripped code */
};

/* By the symbols if they cover the location, else by how the recorder grouped the code,
 * else a function that starts right there. */
struct function function_at(struct location location);

bool function_is_plt_stub(struct function function);

enum name_detail {
    NAME_FULL,
    NAME_BRIEF, /* without parameters */
};

/* Demangled, or "module+0x1234" if there is no symbol. The caller frees it. */
char *function_name(struct function function, enum name_detail detail);

/* "function+0x12" without parameters, or "module+0x1234". The caller frees it. */
char *location_name(struct location location);

/* A copy in which nested template arguments become "<...>", the deepest first, until it fits.
 * If it is still too long it loses its middle. The width is in bytes, and at least 8. */
char *name_shorten(const char *name, size_t width);

struct source_line {
    const char *file; /* NULL if unknown */
    uint32_t line;
};

struct source_line source_line_at(struct location location);
