#include "image/file.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SECTION_BYTES MIB(1024)

/* Presents a file as the memory that a loader would make of it. */
struct file_memory {
    int fd;
    VEC(GElf_Phdr) loads;
};

static bool is_module(Elf *elf)
{
    GElf_Ehdr header;
    return gelf_getehdr(elf, &header) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
           header.e_ident[EI_DATA] == ELFDATA2LSB &&
           (header.e_type == ET_EXEC || header.e_type == ET_DYN);
}

static bool has_build_id(Elf *elf, struct bytes expected)
{
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    if (size <= 0)
        return expected.size == 0;
    return (size_t)size == expected.size && memcmp(id, expected.data, expected.size) == 0;
}

static Elf *open_module(int fd)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    if (elf && is_module(elf))
        return elf;
    elf_end(elf);
    return NULL;
}

Elf *image_file_open(int fd, struct bytes build_id)
{
    Elf *elf = open_module(fd);
    if (elf && has_build_id(elf, build_id))
        return elf;
    elf_end(elf);
    return NULL;
}

static bool file_memory_read(void *context, addr_t address, void *out, size_t size)
{
    struct file_memory *memory = context;
    vec_each (load, &memory->loads) {
        uint64_t offset = address - load->p_vaddr;
        if (offset <= load->p_filesz && size <= load->p_filesz - offset)
            return pread(memory->fd, out, size, (off_t)(load->p_offset + offset)) == (ssize_t)size;
    }
    return false;
}

bool image_file_layout(Elf *elf, int fd, struct image_layout *out)
{
    struct file_memory file = {.fd = fd};
    GElf_Phdr segment;
    for (int i = 0; i < PN_XNUM && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            vec_push(&file.loads, segment);

    struct image_memory memory = {.read = file_memory_read, .context = &file};
    addr_t header = file.loads.count > 0 ? file.loads.items[0].p_vaddr : 0;
    bool found = image_layout_read(&memory, header, out);
    vec_free(&file.loads);
    return found;
}

bool image_file_identify(int fd, struct image_layout *out)
{
    *out = (struct image_layout){0};
    Elf *elf = open_module(fd);
    if (!elf)
        return false;
    image_file_layout(elf, fd, out);
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    out->build_id_size = size > 0 ? MIN((size_t)size, sizeof out->build_id) : 0;
    if (size > 0)
        memcpy(out->build_id, id, out->build_id_size);
    elf_end(elf);
    return true;
}

static bool section_describe(Elf *elf, Elf_Scn *handle, struct image_section *out)
{
    if (!handle || !gelf_getshdr(handle, &out->header))
        return false;
    size_t names;
    const char *name = NULL;
    if (elf_getshdrstrndx(elf, &names) == 0)
        name = elf_strptr(elf, names, out->header.sh_name);
    out->handle = handle;
    out->name = name ? name : "";
    return true;
}

bool image_section_next(Elf *elf, struct image_section *section)
{
    return section_describe(elf, elf_nextscn(elf, section->handle), section);
}

bool image_section_at(Elf *elf, size_t index, struct image_section *out)
{
    return section_describe(elf, elf_getscn(elf, index), out);
}

bool image_section_of_type(Elf *elf, uint32_t type, struct image_section *out)
{
    *out = (struct image_section){0};
    while (image_section_next(elf, out))
        if (out->header.sh_type == type)
            return true;
    return false;
}

bool image_section_named(Elf *elf, const char *name, struct image_section *out)
{
    for (*out = (struct image_section){0}; image_section_next(elf, out);)
        if (strcmp(out->name, name) == 0)
            return true;
    return false;
}

struct range image_section_code(const struct image_section *section)
{
    const GElf_Shdr *header = &section->header;
    struct range range = {header->sh_addr, header->sh_addr + header->sh_size};
    bool is_code = (header->sh_flags & SHF_ALLOC) && (header->sh_flags & SHF_EXECINSTR);
    return is_code && range.start < range.end ? range : (struct range){0};
}

Elf_Data *image_section_data(const struct image_section *section)
{
    if (section->header.sh_size > MAX_SECTION_BYTES)
        return NULL;
    Elf_Data *data = elf_getdata(section->handle, NULL);
    return data && data->d_buf ? data : NULL;
}

bool image_strings_are_terminated(Elf *elf)
{
    for (struct image_section section = {0}; image_section_next(elf, &section);) {
        if (strcmp(section.name, ".debug_str") != 0 && strcmp(section.name, ".debug_line_str") != 0)
            continue;
        const Elf_Data *data = elf_getdata(section.handle, NULL);
        if (data && data->d_buf && data->d_size > 0 && ((char *)data->d_buf)[data->d_size - 1])
            return false;
    }
    return true;
}
