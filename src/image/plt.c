/* A stub is matched to its callee by the GOT slot that it jumps through, and that slot's
 * relocation. Going by position instead would mislead: linkers order stubs differently. */
#include "image/plt.h"

#include "base/map.h"

#include <string.h>

/* A stub takes one or two cells. */
enum {
    CELL = 8
};

struct plt_format {
    /* The GOT slot that a stub at `address` jumps through, or 0 if no stub starts there. */
    addr_t (*slot)(struct bytes code, addr_t address);
    uint32_t irelative; /* the relocation type */
};

/* Consumes an instruction that has the given opcode. */
static bool skip(struct bytes *code, const char *opcode, size_t operand_size)
{
    size_t size = strlen(opcode) + operand_size;
    if (code->size < size || memcmp(code->data, opcode, strlen(opcode)) != 0)
        return false;
    *code = (struct bytes){code->data + size, code->size - size};
    return true;
}

static addr_t x86_64_slot(struct bytes code, addr_t address)
{
    struct bytes rest = code;
    int32_t displacement;
    skip(&rest, "\xf3\x0f\x1e\xfa", 0);                /* endbr64 */
    skip(&rest, "\x41\xbb", sizeof(uint32_t));         /* mov $index, %r11d */
    skip(&rest, "\xf2", 0);                            /* bnd */
    if (!skip(&rest, "\xff\x25", sizeof displacement)) /* jmp *slot(%rip) */
        return 0;
    memcpy(&displacement, rest.data - sizeof displacement, sizeof displacement);
    return address + (code.size - rest.size) + (uint64_t)(int64_t)displacement;
}

static const struct plt_format *format_of(Elf *elf)
{
    static const struct plt_format x86_64 = {x86_64_slot, R_X86_64_IRELATIVE};
    GElf_Ehdr header;
    return gelf_getehdr(elf, &header) && header.e_machine == EM_X86_64 ? &x86_64 : NULL;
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
    const struct plt_format *format;
    struct image_plt plt;
    struct map by_slot; /* to 1 + the stub's index */
};

static addr_t slot_at(const struct plt_reader *reader, struct bytes code, addr_t base,
                      size_t offset)
{
    struct bytes rest = {code.data + offset, code.size - offset};
    return reader->format->slot(rest, base + offset);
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
        if (offset + CELL <= code.size && slot_at(reader, code, base, offset) == 0)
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
        if (GELF_R_TYPE(relocation.r_info) == reader->format->irelative)
            stub->resolver = (addr_t)relocation.r_addend;
        else if (symbol != STN_UNDEF)
            stub->callee = symbol_name(reader->elf, relocations->header.sh_link, symbol);
    }
}

struct image_plt image_plt_read(Elf *elf)
{
    struct plt_reader reader = {.elf = elf, .format = format_of(elf)};
    if (!reader.format)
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
