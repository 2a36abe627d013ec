/* The command line of `record`, `run` and `adjust`. */
#pragma once

#include "cli/live.h"
#include "control/settings.h"

#include <getopt.h>

struct options {
    struct settings settings;
    tid_list pids;
    char **command;           /* the words after the options, or NULL */
    const char *path;         /* of the trace */
    const char *tools_output; /* NULL for standard output */
    tool_requests tools;
    struct tool_request for_tools; /* options that all of them get */
    bool full;
    bool no_bursts;
    bool quiet;
    bool wants_help;
};

enum {
    OPTION_CACHE_SIZE = OPTION_CHILDREN + 1,
    OPTION_COLD,
    OPTION_JIT,
    OPTION_EDGES,
    OPTION_TIMESTAMPS,
    OPTION_REFERENCES,
    OPTION_FULL,
    OPTION_BUDGET,
    OPTION_WINDOW,
    OPTION_EVERY,
    OPTION_BURST,
    OPTION_SKIP,
    OPTION_NO_BURSTS,
    OPTION_IN,
    OPTION_SLOWER_THAN,
    OPTION_TOOL_JSON,
    OPTION_SUPPRESSIONS,
    OPTION_ERROR_EXITCODE,
};

/* clang-format off */
#define ENGINE_OPTIONS                                          \
    {"pid", required_argument, NULL, 'p'},                      \
    {"children", no_argument, NULL, OPTION_CHILDREN},           \
    {"duration", required_argument, NULL, 'd'},                 \
    {"cache-size", required_argument, NULL, OPTION_CACHE_SIZE}, \
    {"cold", no_argument, NULL, OPTION_COLD},                   \
    {"jit", required_argument, NULL, OPTION_JIT},               \
    {"quiet", no_argument, NULL, 'q'},                          \
    {"help", no_argument, NULL, 'h'}

#define TOOL_OPTION {"tool", required_argument, NULL, 't'}

#define DIAL_OPTIONS                                    \
    {"budget", required_argument, NULL, OPTION_BUDGET}, \
    {"window", required_argument, NULL, OPTION_WINDOW}, \
    {"every", required_argument, NULL, OPTION_EVERY},   \
    {"burst", required_argument, NULL, OPTION_BURST},   \
    {"skip", required_argument, NULL, OPTION_SKIP},     \
    {"no-bursts", no_argument, NULL, OPTION_NO_BURSTS}
/* clang-format on */

#define SAMPLING_HELP          \
    "      --budget PERCENT\n" \
    "      --window TIME\n"    \
    "      --every TIME\n"     \
    "      --burst N\n"        \
    "      --skip M\n"         \
    "      --no-bursts      See only samples, as with `perch record`; by default all is seen\n"

#define ENGINE_HELP                                                                        \
    "      --cache-size SIZE\n"                                                            \
    "                       The most memory for translations in a cache, from 1M to 1G\n"  \
    "      --cold           Neither use nor save the list of hot code in ~/.cache/perch\n" \
    "      --jit MODE       How to find changes to generated code: infer (the default),\n" \
    "                       check, barrier (faster, less safe) or pages (to compare)\n"    \
    "  -q, --quiet          No status line and no summary\n"                               \
    "  -h, --help           Print this help\n"

/* Reads those options that getopt_long is told of. It stops at --help. */
MUST_USE struct error *options_parse(int argc, char **argv, const char *letters,
                                     const struct option *known, struct options *options);

/* One that getopt_long has just found. */
MUST_USE struct error *options_apply(int option, int argc, char **argv, struct options *options);

void options_free(struct options *options);

MUST_USE struct error *options_parse_budget(const char *text, uint64_t *out);

/* There must be processes or a command, and not both. */
MUST_USE struct error *options_check_target(const struct options *options);

/* For `run` and `probe`: -o is for the tools' output, and there are no windows unless asked for. */
MUST_USE struct error *options_complete_run(struct options *options);

/* Checks that the dials go together. Of --window and --every, one gives the other. */
MUST_USE struct error *options_complete_dials(struct options *options);
