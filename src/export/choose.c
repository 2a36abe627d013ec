/* Which binary of a trace a profile is wanted for, and where its file is. */
#include "arch/isa.h"
#include "export/export.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>

#define SEE_MODULES "`perch info` lists the modules; name one with --module"

static struct export_file open_elf(const char *path)
{
    struct export_file file = {.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct stat status;
    if (file.fd < 0 || fstat(file.fd, &status) < 0 || !S_ISREG(status.st_mode))
        return file;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file.fd, ELF_C_READ, NULL);
    if (elf && elf_kind(elf) == ELF_K_ELF)
        file.elf = elf;
    else
        elf_end(elf);
    return file;
}

void export_file_drop(struct export_file *file)
{
    elf_end(TAKE(file->elf));
    fd_drop(&file->fd);
    file->fd = -1;
}

/* In hex, and empty if the file has none. */
static char *build_id_of(Elf *elf)
{
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    return build_id_text((struct bytes){id, size > 0 ? (size_t)size : 0});
}

/* NULL if there is no ELF file to read. */
static char *read_build_id(const char *path)
{
    AUTO(export_file_drop) struct export_file file = open_elf(path);
    return file.elf ? build_id_of(file.elf) : NULL;
}

static bool is_build_of(Elf *elf, const struct binary *binary)
{
    GElf_Ehdr header;
    AUTO(mem_drop) char *build_id = build_id_of(elf);
    return strcmp(build_id, binary->build_id) == 0 && gelf_getehdr(elf, &header) &&
           isa_of(header.e_machine);
}

struct export_file export_file_open(const struct binary *binary, const char *path)
{
    const char *places[] = {path ? path : binary->path, binary->path};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct export_file file = open_elf(places[i]);
        if (file.elf && is_build_of(file.elf, binary))
            return file;
        export_file_drop(&file);
    }
    return (struct export_file){.fd = -1};
}

struct matches {
    const struct binary *last;
    size_t count;
};

enum criterion {
    BY_BUILD_ID,
    BY_PATH,
    BY_NAME,
};

static struct matches match(const struct catalog *catalog, enum criterion by, const char *wanted)
{
    struct matches matches = {0};
    vec_each (each, &catalog->binaries) {
        const struct binary *binary = *each;
        const char *texts[] = {
            [BY_BUILD_ID] = binary->build_id, [BY_PATH] = binary->path, [BY_NAME] = binary->name};
        if (strcmp(texts[by], wanted) == 0)
            matches = (struct matches){binary, matches.count + 1};
    }
    return matches;
}

/* The trace has paths with their symbolic links resolved. */
static struct matches match_path(const struct catalog *catalog, const char *path)
{
    AUTO(mem_drop) char *resolved = realpath(path, NULL);
    const char *real = resolved ? resolved : path;
    struct matches matches = match(catalog, BY_PATH, path);
    if (!matches.count)
        matches = match(catalog, BY_PATH, real);
    if (!matches.count)
        matches = match(catalog, BY_NAME, basename(path));
    if (!matches.count)
        matches = match(catalog, BY_NAME, basename(real));
    return matches;
}

static const char *or_none(const char *build_id)
{
    return *build_id ? build_id : "none";
}

static struct error *find_named(const struct catalog *catalog, const char *path,
                                const struct binary **out)
{
    AUTO(mem_drop) char *build_id = read_build_id(path);
    struct matches matches = {0};
    if (build_id && *build_id)
        matches = match(catalog, BY_BUILD_ID, build_id);
    if (!matches.count)
        matches = match_path(catalog, path);

    if (!matches.count)
        return advise(fail("no code of %s ran in this trace", path), SEE_MODULES);
    if (build_id && strcmp(build_id, matches.last->build_id) != 0)
        return advise(fail("%s is not the build that was recorded: its build id is %s, and that of "
                           "%s in the trace is %s",
                           path, or_none(build_id), matches.last->path,
                           or_none(matches.last->build_id)),
                      "name the file that ran, or record this one");
    if (matches.count > 1)
        return advise(fail("%zu modules in this trace match %s", matches.count, path),
                      "`perch info` lists them; give the whole path, or a copy of the file");
    *out = matches.last;
    return NULL;
}

/* A trace does not say what was mapped as a program and what as a library, but names do. */
static bool is_program(const struct binary *binary)
{
    if (binary->path[0] == '[')
        return false;
    for (const char *at = binary->name; (at = strstr(at, ".so")); at++) {
        char after = at[strlen(".so")];
        if (after == '\0' || after == '.')
            return false;
    }
    return true;
}

static struct error *find_main(const struct catalog *catalog, const struct profile *profile,
                               const struct binary **out)
{
    const struct binary *busiest = NULL;
    vec_each (binary, &catalog->binaries)
        if (is_program(*binary) &&
            (!busiest || profile->by_binary[(*binary)->index] > profile->by_binary[busiest->index]))
            busiest = *binary;
    if (!busiest)
        return advise(fail("no code of the main executable ran in this trace"), SEE_MODULES);
    *out = busiest;
    return NULL;
}

struct error *export_find_binary(const struct catalog *catalog, const struct profile *profile,
                                 const char *path, const struct binary **out)
{
    return path ? find_named(catalog, path, out) : find_main(catalog, profile, out);
}
