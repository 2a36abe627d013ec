/* Source lines from DWARF, in ELF addresses. A unit's lines are decoded when first asked for. */
#pragma once

#include "image/file.h"

#include <elfutils/libdw.h>

struct image_line {
    struct range range;
    const char *file; /* lives as long as the lines */
    uint32_t line;
};

struct image_lines;

/* NULL if the file has none. Reads all that it will need, and opens no other file. From then on
 * `elf` hides its other debugging sections, and must outlive the result. */
struct image_lines *image_lines_read(Elf *elf);

/* Accepts NULL. */
void image_lines_free(struct image_lines *lines);

/* Finds the first line that overlaps `within`. Any two answers are the same or disjoint. */
bool image_lines_find(struct image_lines *lines, struct range within, struct image_line *out);

/* A place that the compiler recommends for a breakpoint. */
struct image_statement {
    addr_t address;
    const char *file;
    uint32_t column;     /* the lowest there */
    bool has_code;       /* the instruction there is of its line */
    bool is_in_function; /* these two are for image/scopes.h */
    uint64_t scope;      /* a number for it, or 0 if unknown */
};

struct image_statements {
    VEC(struct image_statement) sorted; /* ascending */
};

/* Of the files whose paths end in the components of `file`. The caller frees the vector. */
struct image_statements image_lines_statements(struct image_lines *lines, const char *file,
                                               uint32_t line);

/* With the sections for units, their entries and their lines. `elf` then hides the others. */
Dwarf *image_dwarf_open(Elf *elf);

/* libdw puts the compiler's directory, which may be NULL, before some relative paths but not all.
 * The caller frees the result. */
char *image_lines_complete_path(const char *directory, const char *path);
