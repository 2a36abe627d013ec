/* Profiles in other tools' formats. Each format is one file that fills in a struct export_format.
 */
#pragma once

#include "debuginfo/debuginfo.h"
#include "profile/scale.h"
#include "profile/tree.h"

#include <stdio.h>

/* The trace has been opened with DETAIL_CODE. */
struct export_subject {
    struct trace *trace;
    const struct profile *profile;
    struct debuginfo *debuginfo;
    const struct binary *binary; /* for a format of one module */
    const struct tree *tree;     /* for a format of stacks */
    double scale;
    uint64_t shortest; /* call that a timeline shows */
    void (*warn)(const char *format, ...) PRINTF_LIKE(1, 2);
};

struct export_format {
    const char *name;
    bool is_of_one_module;
    bool has_stacks;
    bool has_counts;
    /* Says why the consumer would make nothing of it. May be NULL. */
    struct error *(*check)(const struct export_subject *subject);
    /* Returns the number of records. The caller checks the stream for errors. */
    uint64_t (*write)(const struct export_subject *subject, FILE *out);
};

extern const struct export_format bolt_format;
extern const struct export_format llvm_format;
extern const struct export_format gcc_format;
extern const struct export_format pprof_format;
extern const struct export_format folded_format;
extern const struct export_format perfetto_format;
extern const struct export_format callgrind_format;
extern const struct export_format drcov_format;
extern const struct export_format lcov_format;

MUST_USE struct error *export_find_format(const char *name, const struct export_format **out);

/* Finds the binary that the user means. A file that exists is matched by its build id; otherwise
 * the path, its last part or a build id is compared with those in the trace. */
MUST_USE struct error *export_find_binary(const struct catalog *catalog, const char *path,
                                          const struct binary **out);

/* The main executable, or the busiest if there were several. */
MUST_USE struct error *export_find_main(const struct catalog *catalog,
                                        const struct profile *profile, const struct binary **out);

/* For formats with room for a remark: that the counts are estimates, or NULL. The caller frees it.
 */
char *export_remark(const struct export_subject *subject);

/* Writes untrusted text that must stay on its line. */
void export_put_text(FILE *out, const char *text);
