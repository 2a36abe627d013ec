/* Which binary of a trace a profile is wanted for. */
#include "debuginfo/search.h"
#include "export/export.h"

#include <string.h>

#define SEE_MODULES "`perch info` lists the modules; name one with --module"
#define NAME_THE_BUILD "name the file that ran, or record this one"

static bool has_recorded_code(const char *path, const struct binary *binary)
{
    struct binary elsewhere = *binary;
    elsewhere.path = path;
    AUTO(fd_drop) int fd = search_module(&elsewhere, &(name_list){0});
    return fd >= 0;
}

struct matches {
    const struct binary *last;
    size_t count;
};

enum criterion {
    BY_BUILD_ID,
    BY_PATH,
    BY_NAME,
    BY_PATTERN,
    BY_CODE,
};

static bool is_match(const struct binary *binary, enum criterion by, const char *wanted)
{
    switch (by) {
    case BY_BUILD_ID:
        return !strcmp(binary->build_id, wanted);
    case BY_PATH:
        return !strcmp(binary->path, wanted);
    case BY_NAME:
        return !strcmp(binary->name, wanted);
    case BY_PATTERN:
        return focus_names_binary(wanted, binary);
    default:
        return !*binary->build_id && has_recorded_code(wanted, binary);
    }
}

static struct matches match(const struct catalog *catalog, enum criterion by, const char *wanted)
{
    struct matches matches = {0};
    vec_each (binary, &catalog->binaries)
        if (is_match(*binary, by, wanted))
            matches = (struct matches){*binary, matches.count + 1};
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

struct error *export_find_binary(const struct catalog *catalog, const char *path,
                                 const struct binary **out)
{
    AUTO(mem_drop) char *build_id = search_build_id(path);
    struct matches matches = {0};
    if (build_id && *build_id)
        matches = match(catalog, BY_BUILD_ID, build_id);
    if (!matches.count)
        matches = match_path(catalog, path);
    if (!matches.count && *path)
        matches = match(catalog, BY_BUILD_ID, path);

    if (!matches.count)
        matches = match(catalog, BY_PATTERN, path);
    if (build_id && !*build_id && matches.count > 1)
        matches = match(catalog, BY_CODE, path);

    if (!matches.count)
        return advise(fail("no code of %s ran in this trace", path), SEE_MODULES);
    if (build_id && strcmp(build_id, matches.last->build_id) != 0)
        return advise(fail("%s is not the build that was recorded: its build id is %s, and that of "
                           "%s in the trace is %s",
                           path, or_none(build_id), matches.last->path,
                           or_none(matches.last->build_id)),
                      NAME_THE_BUILD);
    if (build_id && !*build_id && !has_recorded_code(path, matches.last))
        return advise(fail("%s is not the build that was recorded: it has other code", path),
                      NAME_THE_BUILD);
    if (matches.count > 1)
        return advise(
            fail("%zu modules in this trace match %s", matches.count, path),
            "`perch info` lists them; give the whole path, the build id, or a copy of the file");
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

struct error *export_find_main(const struct catalog *catalog, const struct profile *profile,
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
