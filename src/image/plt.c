/* A stub is matched to its callee by the GOT slot that it jumps through, and that slot's
 * relocation. Going by position instead would mislead: linkers order stubs differently. */
#include "image/plt.h"

#include "arch/isa.h"
#include "base/map.h"

#include <string.h>

/* A stub takes a few cells. */
enum {
    CELL = 8
};

static const struct isa *isa_of_file(Elf *elf)
{
    GElf_Ehdr header;
    return gelf_getehdr(elf, &header) ? isa_of(header.e_machine) : NULL;
}

static bool holds_stubs(const struct image_section *section)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(section->name, names[i]) == 0)
            return range_size(image_section_code(section)) > 0;
    return false;
}

struct plt_reader {
    Elf *elf;
    const struct isa *isa;
    struct image_plt plt;
    struct map by_slot; /* to 1 + the stub's index */
};

static addr_t slot_at(const struct plt_reader *reader, struct bytes code, addr_t base,
                      size_t offset)
{
    struct bytes rest = {code.data + offset, code.size - offset};
    return reader->isa->plt_slot(rest, base + offset);
}

static void find_stubs(struct plt_reader *reader, const struct image_section *section)
{
    const Elf_Data *data = image_section_data(section);
    if (!data)
        return;
    struct bytes code = {data->d_buf, MIN(data->d_size, section->header.sh_size)};
    addr_t base = section->header.sh_addr;
    for (size_t offset = 0; offset + CELL <= code.size;) {
        addr_t slot = slot_at(reader, code, base, offset);
        addr_t start = base + offset;
        offset += CELL;
        if (slot == 0)
            continue;
        while (base + offset - start < reader->isa->longest_stub && offset + CELL <= code.size &&
               slot_at(reader, code, base, offset) == 0)
            offset += CELL;
        vec_push(&reader->plt.stubs, (struct image_stub){.range = {start, base + offset}});
        map_set(&reader->by_slot, slot, reader->plt.stubs.count);
    }
}

static const char *symbol_name(Elf *elf, size_t table_index, uint32_t index)
{
    struct image_section table;
    GElf_Sym symbol;
    if (!image_section_at(elf, table_index, &table) ||
        !gelf_getsym(image_section_data(&table), (int)index, &symbol))
        return NULL;
    return elf_strptr(elf, table.header.sh_link, symbol.st_name);
}

static void name_stubs(struct plt_reader *reader, const struct image_section *relocations)
{
    Elf_Data *data = image_section_data(relocations);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        uint64_t number = map_get(&reader->by_slot, relocation.r_offset);
        if (number == 0)
            continue;
        struct image_stub *stub = &reader->plt.stubs.items[number - 1];
        uint32_t symbol = (uint32_t)GELF_R_SYM(relocation.r_info);
        if (GELF_R_TYPE(relocation.r_info) == reader->isa->irelative)
            stub->resolver = (addr_t)relocation.r_addend;
        else if (symbol != STN_UNDEF)
            stub->callee = symbol_name(reader->elf, relocations->header.sh_link, symbol);
    }
}

struct image_plt image_plt_read(Elf *elf)
{
    struct plt_reader reader = {.elf = elf, .isa = isa_of_file(elf)};
    if (!reader.isa)
        return reader.plt;
    for (struct image_section section = {0}; image_section_next(elf, &section);)
        if (holds_stubs(&section))
            find_stubs(&reader, &section);
    if (reader.plt.stubs.count == 0)
        return reader.plt;

    for (struct image_section section = {0}; image_section_next(elf, &section);)
        if (section.header.sh_type == SHT_RELA && (section.header.sh_flags & SHF_ALLOC))
            name_stubs(&reader, &section);
    map_free(&reader.by_slot);
    return reader.plt;
}
