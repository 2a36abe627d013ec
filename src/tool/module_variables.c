/* The variables of a module. */
#include "tool/module.h"
#include "tool/module_file.h"

/* Returns the name of the first that has the address, or NULL. */
static const char *find(Elf *elf, uint32_t type, addr_t address, GElf_Sym *out)
{
    struct image_section table;
    if (!elf || !image_section_of_type(elf, type, &table))
        return NULL;
    Elf_Data *data = image_section_data(&table);
    for (int i = 0; gelf_getsym(data, i, out); i++) {
        bool covers = GELF_ST_TYPE(out->st_info) == STT_OBJECT && out->st_shndx != SHN_UNDEF &&
                      address - out->st_value < out->st_size;
        const char *name = covers ? elf_strptr(elf, table.header.sh_link, out->st_name) : NULL;
        if (name && *name)
            return name;
    }
    return NULL;
}

bool module_variable_at(struct perch_module *module, addr_t address, struct perch_function *out)
{
    struct module_file *file = module->file;
    addr_t in_file = address - module->bias;
    GElf_Sym symbol;
    const char *name = find(file->elf, SHT_SYMTAB, in_file, &symbol)
                           ?: find(file->debug, SHT_SYMTAB, in_file, &symbol)
                           ?: find(file->elf, SHT_DYNSYM, in_file, &symbol);
    if (!name)
        return false;
    addr_t start = symbol.st_value + module->bias;
    *out = (struct perch_function){start, start + symbol.st_size, name,
                                   module_file_demangle(file, name, false)};
    return true;
}
