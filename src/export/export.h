/* Profiles in other tools' formats. Each format is one file that fills in a struct export_format.
 */
#pragma once

#include "profile/profile.h"

#include <libelf.h>
#include <stdio.h>

struct export_subject {
    const struct profile *profile;
    const struct binary *binary;
    Elf *file; /* the binary's, or NULL if that is not at hand */
};

struct export_format {
    const char *name;
    /* Writes what the profile says about one binary, and returns the number of records.
     * The caller checks the stream for errors. */
    uint64_t (*write)(const struct export_subject *subject, FILE *out);
};

extern const struct export_format bolt_format;

MUST_USE struct error *export_find_format(const char *name, const struct export_format **out);

/* Finds the binary that the user means. A file that exists is matched by its build id; otherwise
 * the path, or its last part, is compared with those in the trace. NULL means the main executable,
 * or the busiest if there were several. */
MUST_USE struct error *export_find_binary(const struct catalog *catalog,
                                          const struct profile *profile, const char *path,
                                          const struct binary **out);

struct export_file {
    int fd;
    Elf *elf; /* NULL if there is no file */
};

/* Opens the recorded build of a binary: at `path`, which may be NULL, or else where it ran from. */
struct export_file export_file_open(const struct binary *binary, const char *path);
void export_file_drop(struct export_file *file);
