/* One name for each stretch of a module's code that has any, in ELF addresses. */
#pragma once

#include "image/file.h"

enum image_symbol_kind {
    IMAGE_SYMBOL_FUNCTION,
    IMAGE_SYMBOL_LABEL,    /* from assembly, without a type */
    IMAGE_SYMBOL_STUB,     /* NAME@plt */
    IMAGE_SYMBOL_RESOLVER, /* NAME@resolver: not the IFUNC called NAME, but the code that picks it
                            */
};

struct image_symbol {
    struct range range;
    const char *stem; /* as in the file, which it lives as long as; may end in a version */
    enum image_symbol_kind kind;
    bool is_local;
};

struct image_symbols {
    VEC(struct image_symbol) sorted; /* ascending and disjoint */
};

/* Takes the module's own .symtab, else its debug file's, else its .dynsym. Either file may be
 * NULL. The layout has a bias of 0, and may be empty. */
struct image_symbols image_symbols_read(Elf *module, Elf *debug, const struct image_layout *layout);

void image_symbols_free(struct image_symbols *symbols);

/* The first symbol that overlaps `within`, or NULL. */
const struct image_symbol *image_symbols_find(const struct image_symbols *symbols,
                                              struct range within);

/* Mangled, without a version, and with its kind's suffix. The caller frees it. */
char *image_symbol_name(const struct image_symbol *symbol);

/* Whether it is the rarely run part of another function, which a compiler has moved away. */
bool image_symbol_is_cold(const struct image_symbol *symbol);

/* A name by which a function can be called. */
struct image_alias {
    struct image_symbol symbol;
    const char *version; /* or NULL */
};

struct image_aliases {
    VEC(struct image_alias) sorted; /* by address, and the best name first; some come twice */
    VEC(struct image_alias) ifuncs;
};

/* From all the tables of both files. Stubs, resolvers, cold parts and local labels are left out.
 * The caller frees the vectors. */
struct image_aliases image_aliases_read(Elf *module, Elf *debug, const struct image_layout *layout);

/* Of code or data. 0 if there is no such symbol, or if several files of source have their own. */
addr_t image_symbol_address(Elf *module, Elf *debug, const char *name);
