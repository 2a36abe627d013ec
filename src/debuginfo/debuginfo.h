/* What the files on this machine add to a trace. Each is looked for and read when first needed. */
#pragma once

#include "debuginfo/inlines.h"
#include "image/names.h"
#include "profile/focus.h"

struct debuginfo;

/* `files` are ELF files that the user has named. They and the catalog must outlive the result. */
struct debuginfo *debuginfo_new(struct catalog *catalog, const name_list *files);
void debuginfo_drop(struct debuginfo **debuginfo);

/* Adds the symbols and lines that the recorder could not find to the wanted binaries. */
void debuginfo_complete_names(struct debuginfo *debuginfo);

/* The file with the binary's code, or NULL. */
Elf *debuginfo_module(struct debuginfo *debuginfo, const struct binary *binary);

/* All its symbols and lines, also of code that did not run. */
struct image_names *debuginfo_names(struct debuginfo *debuginfo, const struct binary *binary);

/* The innermost, or NULL. */
const struct inlined *debuginfo_inlined_at(struct debuginfo *debuginfo, struct location location);

/* 0 if no DWARF is at hand. */
unsigned debuginfo_dwarf_version(struct debuginfo *debuginfo, const struct binary *binary);

static inline char *inlined_name(const struct inlined *inlined, enum name_detail detail)
{
    return function_name((struct function){.symbol = inlined->symbol}, detail);
}
