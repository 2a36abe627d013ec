/* The functions that a compiler has copied into others, from DWARF. A unit is read when first asked
 * for. Addresses are ELF addresses. */
#pragma once

#include "base/texts.h"
#include "image/file.h"
#include "profile/names.h"

struct inlined {
    const struct inlined *caller; /* NULL if it was copied straight into the real function */
    const char *symbol;           /* mangled, if the compiler says how */
    struct source_line call;
};

struct inlines;

/* Takes over the file, whose descriptor must stay open. Texts are kept in `texts`.
 * NULL if it has no DWARF that can be read. */
struct inlines *inlines_open(Elf *elf, struct texts *texts);

/* Accepts NULL. */
void inlines_free(struct inlines *inlines);

/* The innermost, or NULL. */
const struct inlined *inlines_at(struct inlines *inlines, addr_t address);

/* The highest among its units. */
unsigned inlines_dwarf_version(const struct inlines *inlines);
