/* An untrusted ELF file. It is read and never mapped, so that it may be cut short meanwhile. */
#pragma once

#include "image/layout.h"

#include <gelf.h>

struct image_section {
    Elf_Scn *handle;
    GElf_Shdr header;
    const char *name; /* "" if unreadable */
};

/* NULL unless `fd` is a 64-bit ELF module with this build id, or with none if that is empty.
 * The descriptor stays the caller's, and must be open for as long as sections are read. */
Elf *image_file_open(int fd, struct bytes build_id);

/* The layout that the file would have with a bias of 0. */
bool image_file_layout(Elf *elf, int fd, struct image_layout *out);

/* The same for a file of any build, with the id that image_file_open wants. False if no module. */
bool image_file_identify(int fd, struct image_layout *out);

/* Steps to the next section, or from all zero to the first. */
bool image_section_next(Elf *elf, struct image_section *section);

bool image_section_at(Elf *elf, size_t index, struct image_section *out);
bool image_section_named(Elf *elf, const char *name, struct image_section *out);
bool image_section_of_type(Elf *elf, uint32_t type, struct image_section *out);

/* The addresses of a section of code, or {0, 0} for any other section. */
struct range image_section_code(const struct image_section *section);

/* NULL if the section is empty, unreadable or absurdly large. Lives as long as the file. */
Elf_Data *image_section_data(const struct image_section *section);

/* libdw trusts the last string of a section to end, and would read on past the section. Ask once it
 * has inflated them. */
bool image_strings_are_terminated(Elf *elf);
