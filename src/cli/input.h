/* Where the commands that read get their trace from, and which part of it. */
#pragma once

#include "cli/reading.h"
#include "debuginfo/debuginfo.h"
#include "profile/profile.h"

#include <getopt.h>

struct moment {
    enum {
        MOMENT_NONE,
        MOMENT_INTO_RECORDING,
        MOMENT_SINCE_1970,
    } kind;
    uint64_t time;
};

struct input_options {
    name_list modules;
    name_list functions;
    name_list threads;
    struct moment from;
    struct moment to;
    name_list debug_files;
    const char *clickhouse;
    name_list hosts;
    name_list services;
};

enum {
    OPTION_MODULE = 512, /* those that may be repeated come first */
    OPTION_FUNCTION,
    OPTION_THREAD,
    OPTION_DEBUG_FILE,
    OPTION_HOST,
    OPTION_SERVICE,
    OPTION_FROM,
    OPTION_TO,
    OPTION_CLICKHOUSE,
};

/* clang-format off */
#define FILTER_OPTIONS                                          \
    {"module", required_argument, NULL, OPTION_MODULE},         \
    {"function", required_argument, NULL, OPTION_FUNCTION},     \
    {"thread", required_argument, NULL, OPTION_THREAD},         \
    {"from", required_argument, NULL, OPTION_FROM},             \
    {"to", required_argument, NULL, OPTION_TO},                 \
    {"debug-file", required_argument, NULL, OPTION_DEBUG_FILE}, \
    {"help", no_argument, NULL, 'h'}

#define FLEET_OPTIONS                                           \
    {"clickhouse", required_argument, NULL, OPTION_CLICKHOUSE}, \
    {"host", required_argument, NULL, OPTION_HOST},             \
    {"service", required_argument, NULL, OPTION_SERVICE}

#define FILTER_HELP \
    "      --module NAME    Only this executable or library, by path, name or build id\n" \
    "      --function NAME  Only this function\n" \
    "      --thread NAME    Only this thread, by id or name. These three may be repeated, and\n" \
    "                       take patterns such as 'sqlite3Vdbe*'\n" \
    "      --from TIME      Only from this time on: 10s into the recording, -2h before now,\n" \
    "                       or a local date such as '2030-01-31 14:00'\n" \
    "      --to TIME        Only up to this time\n" \
    "      --debug-file FILE\n" \
    "                       Take names from this debug file or unstripped copy too\n" \
    "  -h, --help           Print this help\n"

#define FLEET_HELP \
    "      --clickhouse URL\n" \
    "                       In place of a file, read the sum of what agents have sent there\n" \
    "      --service NAME   With that, only this service; may be repeated\n" \
    "      --host NAME      Likewise\n"
/* clang-format on */

/* Takes what getopt_long has returned, if the command has no use for it. */
MUST_USE struct error *input_take_option(int option, char **argv, struct input_options *options);

/* The FILE that getopt_long has left over, or the default; NULL for the fleet. */
MUST_USE struct error *input_path(int argc, char **argv, const struct input_options *options,
                                  const char **out);

MUST_USE struct error *input_check_options(const struct input_options *options);
bool input_has_filters(const struct input_options *options);
void input_options_free(struct input_options *options);

/* A filter that names nothing in a trace. */
struct mismatch {
    const char *name;
    struct error *error;
};

typedef VEC(struct mismatch) mismatch_list;

void mismatch_list_free(mismatch_list *list);

struct input {
    const struct input_options *options;
    struct trace *trace;
    struct debuginfo *debuginfo;
    struct profile *profile; /* once it is counted */
    mismatch_list mismatches;
};

/* A path of NULL is the fleet. From then on, a closed pipe is an error of the write and not a
 * signal. The options must outlive the input. */
MUST_USE struct error *input_open(const char *path, const struct input_options *options,
                                  enum detail detail, struct input *out);

/* Likewise, but a mismatch is no error. */
MUST_USE struct error *input_open_leniently(const char *path, const struct input_options *options,
                                            enum detail detail, struct input *out);

/* Keeps of the list those that the input has too. */
void input_confirm_mismatches(const struct input *input, mismatch_list *list);

/* The error of the first, if there is one. */
MUST_USE struct error *mismatch_list_error(mismatch_list *list);

/* Also says on standard error what could not be read. */
void input_count(struct input *input);

void input_close(struct input *input);
