#include "cli/input.h"

#include "base/clock.h"
#include "debuginfo/search.h"
#include "fleet/fleet.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static bool parse_date(const char *text, uint64_t *out)
{
    static const char *const forms[] = {"%F %T", "%FT%T", "%F %R", "%FT%R", "%F"};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct tm fields = {.tm_isdst = -1};
        const char *rest = strptime(text, forms[i], &fields);
        if (!rest || (*rest && strcmp(rest, "Z") != 0))
            continue;
        time_t seconds = *rest ? timegm(&fields) : mktime(&fields);
        *out = (uint64_t)seconds * SECOND;
        return seconds >= 0 && seconds <= UINT32_MAX;
    }
    return false;
}

static struct error *parse_moment(const char *option, const char *text, struct moment *out)
{
    *out = (struct moment){MOMENT_INTO_RECORDING, 0};
    if (!strcmp(text, "0") || !strcmp(text, "0s") ||
        succeeded(cli_parse_duration(option, text, &out->time)))
        return NULL;
    out->kind = MOMENT_SINCE_1970;
    if (text[0] == '-' && succeeded(cli_parse_duration(option, text + 1, &out->time))) {
        out->time = clock_read(CLOCK_REALTIME) - out->time;
        return NULL;
    }
    if (parse_date(text, &out->time))
        return NULL;
    return advise(
        fail("bad time '%s' for %s", text, option),
        "give one into the recording (1.5s), before now (-2h), or a date ('2030-01-31 14:00')");
}

struct error *input_take_option(int option, char **argv, struct input_options *options)
{
    name_list *lists[] = {&options->modules,     &options->functions, &options->threads,
                          &options->debug_files, &options->hosts,     &options->services};
    if (option < OPTION_MODULE || option > OPTION_CLICKHOUSE)
        return cli_bad_option(option, argv);
    if (option == OPTION_FROM)
        return parse_moment("--from", optarg, &options->from);
    if (option == OPTION_TO)
        return parse_moment("--to", optarg, &options->to);
    if (option == OPTION_DEBUG_FILE && access(optarg, R_OK))
        return advise(fail_errno("cannot read %s", optarg), "check the name after --debug-file");
    if (option == OPTION_CLICKHOUSE)
        options->clickhouse = optarg;
    else
        vec_push(lists[option - OPTION_MODULE], optarg);
    return NULL;
}

struct error *input_check_options(const struct input_options *options)
{
    if (!options->clickhouse && (options->hosts.count || options->services.count))
        return advise(fail("--host and --service choose among what agents have sent"),
                      "add --clickhouse URL");
    if (options->clickhouse &&
        (options->from.kind == MOMENT_INTO_RECORDING || options->to.kind == MOMENT_INTO_RECORDING))
        return advise(fail("a fleet has no one recording to count a time from"),
                      "give a time before now (-2h), or a date ('2030-01-31 14:00')");
    if (options->from.kind && options->from.kind == options->to.kind &&
        options->from.time >= options->to.time)
        return advise(fail("--from is not before --to"), "swap them");
    return NULL;
}

struct error *input_path(int argc, char **argv, const struct input_options *options,
                         const char **out)
{
    if (options->clickhouse && optind < argc)
        return advise(fail("both --clickhouse and the file '%s' are given", argv[optind]),
                      "give one of them");
    if (argc - optind > 1)
        return advise(
            fail("unexpected argument '%s': only one trace can be read", argv[optind + 1]),
            "`perch merge` adds up several");
    *out = optind < argc ? argv[optind] : options->clickhouse ? NULL : "perch.trace";
    return input_check_options(options);
}

bool input_has_filters(const struct input_options *options)
{
    return options->modules.count || options->functions.count || options->threads.count ||
           options->from.kind || options->to.kind;
}

void input_options_free(struct input_options *options)
{
    vec_free(&options->modules);
    vec_free(&options->functions);
    vec_free(&options->threads);
    vec_free(&options->debug_files);
    vec_free(&options->hosts);
    vec_free(&options->services);
}

static struct error *open_fleet(const struct input_options *options, enum detail detail,
                                struct trace **out)
{
    AUTO(clickhouse_drop) struct clickhouse *server = NULL;
    AUTO(merger_drop) struct merger merger = {0};
    struct fleet_query query = {&options->hosts,
                                &options->services,
                                {options->from.time, options->to.kind ? options->to.time : NEVER}};
    TRY(clickhouse_open(options->clickhouse, &server));
    TRY(fleet_fetch(server, &query, &merger));

    AUTO(fd_drop) int fd = memfd_create("fleet", MFD_CLOEXEC);
    if (fd < 0)
        return fail_errno("cannot make a file in memory");
    AUTO(mem_drop) char *path = text_format("/proc/self/fd/%d", fd);
    TRY(merger_write(&merger, dup(fd), path));
    TRY(trace_open(path, detail, out));
    free((*out)->file.path);
    (*out)->file.path = text_copy(clickhouse_name(server));
    return NULL;
}

static uint64_t in_trace_time(struct moment moment, const struct trace_recording *recording)
{
    if (moment.kind == MOMENT_INTO_RECORDING)
        return recording->time + moment.time;
    return recording->time + moment.time - MIN(moment.time, recording->wall_time);
}

static struct error *focus_on_time(struct trace *trace, const struct input_options *options)
{
    struct catalog *catalog = &trace->catalog;
    bool has_times = (options->from.kind || options->to.kind) && !options->clickhouse;
    if (catalog->sum.recordings && (has_times || options->threads.count))
        return advise(fail("%s is a sum of recordings, and has no %s", trace->file.path,
                           has_times ? "times" : "threads"),
                      "choose in the recordings themselves, as with `perch merge`");
    if (has_times && options->from.kind)
        catalog->wanted_time.start = in_trace_time(options->from, &catalog->recording);
    if (has_times && options->to.kind)
        catalog->wanted_time.end = in_trace_time(options->to, &catalog->recording);
    return NULL;
}

static void note_mismatch(void *context, const char *name, struct error *error)
{
    vec_push((mismatch_list *)context, (struct mismatch){name, error});
}

void mismatch_list_free(mismatch_list *list)
{
    vec_each (mismatch, list)
        error_free(mismatch->error);
    vec_free(list);
}

struct error *mismatch_list_error(mismatch_list *list)
{
    vec_each (mismatch, list)
        if (mismatch->error)
            return TAKE(mismatch->error);
    return NULL;
}

void input_confirm_mismatches(const struct input *input, mismatch_list *list)
{
    vec_each (mismatch, list) {
        bool is_confirmed = false;
        vec_each (own, &input->mismatches)
            is_confirmed |= own->name == mismatch->name;
        if (!is_confirmed)
            error_free(TAKE(mismatch->error));
    }
}

static void warn_of_strange_files(const struct catalog *catalog, const name_list *files)
{
    vec_each (path, files) {
        AUTO(mem_drop) char *build_id = search_build_id(*path);
        bool is_strange = build_id && *build_id;
        vec_each (binary, &catalog->binaries)
            is_strange = is_strange && strcmp(build_id, (*binary)->build_id) != 0;
        if (is_strange)
            cli_warn("%s is of no build in the trace", *path);
    }
}

struct error *input_open_leniently(const char *path, const struct input_options *options,
                                   enum detail detail, struct input *out)
{
    signal(SIGPIPE, SIG_IGN);
    out->options = options;
    if (options->functions.count && detail == DETAIL_COUNTS)
        detail = DETAIL_NAMES;
    if (options->from.kind || options->to.kind)
        detail = DETAIL_CODE;
    TRY(path ? trace_open(path, detail, &out->trace) : open_fleet(options, detail, &out->trace));
    struct catalog *catalog = &out->trace->catalog;
    TRY(focus_on_time(out->trace, options));
    struct focus_complaints complaints = {note_mismatch, &out->mismatches};
    focus_on_threads(catalog, &options->threads, complaints);
    focus_on_modules(catalog, &options->modules, complaints);
    out->debuginfo = debuginfo_new(catalog, &options->debug_files);
    debuginfo_complete_names(out->debuginfo);
    focus_on_functions(catalog, &options->functions, complaints);
    return NULL;
}

struct error *input_open(const char *path, const struct input_options *options, enum detail detail,
                         struct input *out)
{
    TRY(input_open_leniently(path, options, detail, out));
    warn_of_strange_files(&out->trace->catalog, &options->debug_files);
    return mismatch_list_error(&out->mismatches);
}

void input_count(struct input *input)
{
    input->profile = profile_count(input->trace);
    reading_warn(input->trace, &input->profile->totals);
}

void input_close(struct input *input)
{
    mismatch_list_free(&input->mismatches);
    profile_drop(&input->profile);
    debuginfo_drop(&input->debuginfo);
    trace_drop(&input->trace);
}
