/* Profiles in other tools' formats. Each format is one file that fills in a struct export_format.
 */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

struct export_format {
    const char *name;
    /* Writes what the profile says about one binary, and returns the number of records.
     * The caller checks the stream for errors. */
    uint64_t (*write)(const struct profile *profile, const struct binary *binary, FILE *out);
};

extern const struct export_format bolt_format;

MUST_USE struct error *export_find_format(const char *name, const struct export_format **out);

/* Finds the binary that the user means. A file that exists is matched by its build id; otherwise
 * the path, or its last part, is compared with those in the trace. NULL means the main executable,
 * or the busiest if there were several. */
MUST_USE struct error *export_find_binary(const struct catalog *catalog,
                                          const struct profile *profile, const char *path,
                                          const struct binary **out);
