/* The functions of an ELF file as BOLT finds them: by .symtab and .eh_frame. The file is untrusted,
 * and all addresses are ELF addresses. */
#pragma once

#include "image/file.h"

struct outline_section {
    struct range range;
    const uint8_t *data; /* lives as long as the file */
    bool is_code;
};

struct outline_function {
    struct range range; /* within one section of code */
    bool irregular;     /* BOLT may refuse its ranges */
};

struct outline {
    VEC(struct outline_section) sections;
    VEC(struct outline_function) functions; /* ascending and disjoint */
    VEC(addr_t) inner_entries;              /* symbols in the middle of a function */
};

/* A function comes out irregular if it is split in two, or if its extent is in dispute.
 * With no file the outline is empty. */
struct outline outline_read(Elf *elf);
void outline_free(struct outline *outline);

/* NULL if there is none. */
struct outline_function *outline_function_at(const struct outline *outline, addr_t address);

/* From the address to the end of its section; empty if it is in none. */
struct bytes outline_bytes_at(const struct outline *outline, addr_t address);
