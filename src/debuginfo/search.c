#include "debuginfo/search.h"

#include "arch/isa.h"
#include "base/file.h"
#include "base/library.h"
#include "image/debug_file.h"

#include <elfutils/debuginfod.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static void elf_drop(Elf **elf)
{
    elf_end(*elf);
}

Elf *search_open(int fd, const struct binary *binary)
{
    uint8_t id[MAX_BUILD_ID];
    return image_file_open(fd, (struct bytes){id, bytes_from_hex(binary->build_id, id, sizeof id)});
}

static bool section_has_blocks(const struct image_section *section, const struct binary *binary,
                               size_t *compared)
{
    struct range code = image_section_code(section);
    const Elf_Data *data = range_size(code) ? image_section_data(section) : NULL;
    vec_each (block, &binary->blocks) {
        if (!data || !range_has(code, block->start))
            continue;
        size_t offset = block->start - code.start;
        if (offset + block->size > data->d_size ||
            memcmp((const uint8_t *)data->d_buf + offset, block->bytes, block->size) != 0)
            return false;
        ++*compared;
    }
    return true;
}

/* With no build id to go by, the code that ran must be there. */
static bool has_code(Elf *elf, const struct binary *binary)
{
    GElf_Ehdr header;
    size_t compared = 0;
    if (!gelf_getehdr(elf, &header) || !isa_of(header.e_machine))
        return false;
    for (struct image_section section = {0}; image_section_next(elf, &section);) {
        if (*binary->build_id && range_size(image_section_code(&section)))
            return section.header.sh_type != SHT_NOBITS;
        if (!section_has_blocks(&section, binary, &compared))
            return false;
    }
    return compared;
}

static bool has_dwarf(Elf *elf, const struct binary *binary)
{
    struct image_section section;
    return image_section_named(elf, ".debug_line", &section) &&
           (*binary->build_id || has_code(elf, binary));
}

typedef bool file_test(Elf *elf, const struct binary *binary);

/* Closes it unless it passes. */
static int keep_if(file_test *passes, int fd, const struct binary *binary)
{
    AUTO(elf_drop) Elf *elf = search_open(fd, binary);
    if (!elf || !passes(elf, binary))
        fd_drop(&fd);
    return fd;
}

static int search_among(file_test *passes, const name_list *files, const struct binary *binary)
{
    int fd = -1;
    vec_each (path, files)
        if (fd < 0)
            fd = keep_if(passes, file_open_regular(*path), binary);
    return fd;
}

int search_module(const struct binary *binary, const name_list *files)
{
    int fd = search_among(has_code, files, binary);
    return fd >= 0 ? fd : keep_if(has_code, file_open_regular(binary->path), binary);
}

static int follow_debug_link(const struct binary *binary, int module)
{
    AUTO(elf_drop) Elf *elf = search_open(module, binary);
    GElf_Word checksum;
    const char *name = elf ? dwelf_elf_gnu_debuglink(elf, &checksum) : NULL;
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {"/usr/lib/debug", ""}};
    int fd = -1;
    for (size_t i = 0; name && fd < 0 && i < COUNT_OF(places); i++) {
        AUTO(mem_drop)
        char *path = text_format("%s%.*s%s%s", places[i][0], (int)(binary->name - binary->path),
                                 binary->path, places[i][1], name);
        fd = keep_if(has_dwarf, file_open_regular(path), binary);
    }
    return fd;
}

static int open_installed(struct bytes build_id)
{
    AUTO(fd_drop) int root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return image_debug_file_open(root, build_id);
}

/* The library keeps what it has fetched, and what it has failed to find, in the user's cache. */
static int download(struct bytes build_id)
{
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    void *library =
        servers && *servers && build_id.size ? dlopen("libdebuginfod.so.1", RTLD_LAZY) : NULL;
    debuginfod_client *client = library ? LIBRARY_FUNCTION(library, debuginfod_begin)() : NULL;
    if (!client)
        return -1;
    int fd = LIBRARY_FUNCTION(library, debuginfod_find_debuginfo)(client, build_id.data,
                                                                  (int)build_id.size, NULL);
    LIBRARY_FUNCTION(library, debuginfod_end)(client);
    return MAX(fd, -1);
}

int search_debug_file(const struct binary *binary, int module, const name_list *files)
{
    uint8_t bytes[MAX_BUILD_ID];
    struct bytes id = {bytes, bytes_from_hex(binary->build_id, bytes, sizeof bytes)};
    int fd = search_among(has_dwarf, files, binary);
    if (fd < 0)
        fd = keep_if(has_dwarf, fcntl(module, F_DUPFD_CLOEXEC, 0), binary);
    if (fd < 0)
        fd = keep_if(has_dwarf, open_installed(id), binary);
    if (fd < 0)
        fd = follow_debug_link(binary, module);
    return fd < 0 ? keep_if(has_dwarf, download(id), binary) : fd;
}

int search_supplement(const char *path, struct bytes build_id)
{
    int fd = open_installed(build_id);
    if (fd < 0)
        fd = file_open_regular(path);
    return fd < 0 ? download(build_id) : fd;
}

char *search_build_id(const char *path)
{
    AUTO(fd_drop) int fd = file_open_regular(path);
    elf_version(EV_CURRENT);
    Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    char *text =
        elf_kind(elf) == ELF_K_ELF ? build_id_text((struct bytes){id, (size_t)MAX(size, 0)}) : NULL;
    elf_end(elf);
    return text;
}
