/* Source lines from DWARF, in ELF addresses. A unit's lines are decoded when first asked for. */
#pragma once

#include "image/file.h"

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

/* libdw puts the compiler's directory, which may be NULL, before some relative paths but not all.
 * The caller frees the result. */
char *image_lines_complete_path(const char *directory, const char *path);
