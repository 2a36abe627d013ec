#include "cli/draft.h"
#include "cli/input.h"
#include "profile/merger.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "Usage: perch merge FILE... [OPTIONS] -o OUT\n"
    "\n"
    "Adds up traces, from any hosts. Modules with the same build id become one. The sum has every\n"
    "edge's count and the call tree, and no order, threads or times. All commands read it.\n"
    "\n"
    "Options:\n"
    "  -o, --output OUT     Where to write\n" FLEET_HELP FILTER_HELP "\n"
    "Examples:\n"
    "  perch merge monday.trace tuesday.trace -o both.trace\n"
    "  perch merge /var/lib/perch/mariadbd-*.trace --from -1d -o day.trace\n"
    "  perch merge --clickhouse http://db.example:8123 --service nginx -o fleet.trace\n";

struct request {
    struct input_options input;
    name_list paths; /* NULL for the fleet */
    const char *output;
};

static void request_free(struct request *request)
{
    input_options_free(&request->input);
    vec_free(&request->paths);
}

struct sum {
    struct merger merger;
    struct map origins;       /* to the paths */
    mismatch_list mismatches; /* those of every trace so far */
    bool has_begun;
};

static void sum_drop(struct sum *sum)
{
    merger_drop(&sum->merger);
    map_free(&sum->origins);
    mismatch_list_free(&sum->mismatches);
}

static struct error *add_trace(struct sum *sum, const char *path,
                               const struct input_options *options)
{
    AUTO(input_close) struct input input = {0};
    TRY(input_open_leniently(path, options, DETAIL_CODE, &input));
    if (sum->has_begun) {
        input_confirm_mismatches(&input, &sum->mismatches);
    } else {
        sum->mismatches = input.mismatches;
        input.mismatches = (mismatch_list){0};
    }
    sum->has_begun = true;

    const char *twin = map_get_pointer(&sum->origins, trace_origin(input.trace));
    if (twin && !input.trace->catalog.sum.recordings)
        cli_warn("%s is the same recording as %s, and counts again", path, twin);
    if (path)
        map_set_pointer(&sum->origins, trace_origin(input.trace), (void *)path);
    input_count(&input);
    if (input.profile->branches)
        merger_add_trace(&sum->merger, input.trace, input.profile);
    return NULL;
}

static struct error *merge(const struct request *request)
{
    AUTO(sum_drop) struct sum sum = {0};
    AUTO(draft_drop) struct draft draft = {0};
    umask(S_IRWXG | S_IRWXO); /* as for any trace */
    TRY(draft_open(request->output, &draft));
    vec_each (path, &request->paths)
        TRY(add_trace(&sum, *path, &request->input));
    TRY(mismatch_list_error(&sum.mismatches));
    if (!sum.merger.recordings)
        return advise(fail("the sum would be empty: no trace has a branch%s",
                           input_has_filters(&request->input) ? " that passes the filters" : ""),
                      "`perch info` says what each holds");
    TRY(merger_write(&sum.merger, dup(fileno(draft.file)), request->output));
    TRY(draft_keep(&draft));
    cli_note("merged %s branches of %" PRIu64 " recording%s",
             cli_count((uint64_t)sum.merger.branches).text, sum.merger.recordings,
             plural(sum.merger.recordings));
    return NULL;
}

static struct error *complete_request(int argc, char **argv, struct request *request)
{
    if (request->input.clickhouse)
        TRY(input_path(argc, argv, &request->input, &(const char *){NULL}));
    else if (optind == argc)
        return advise(fail("no trace is named"), "name the files to add up");
    if (!request->output)
        return advise(fail("no output is given"), "add -o FILE");
    if (request->input.clickhouse)
        vec_push(&request->paths, NULL);
    for (int i = optind; i < argc; i++) {
        TRY(draft_check_against(request->output, argv[i]));
        vec_push(&request->paths, argv[i]);
    }
    return input_check_options(&request->input);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},
        FILTER_OPTIONS,
        FLEET_OPTIONS,
        {0},
    };
    AUTO(request_free) struct request request = {0};
    struct error *error = NULL;
    for (int option; !error && (option = getopt_long(argc, argv, ":o:h", options, NULL)) != -1;) {
        if (option == 'h')
            return cli_help(&merge_command);
        if (option == 'o')
            request.output = optarg;
        else
            error = input_take_option(option, argv, &request.input);
    }
    if (!error)
        error = complete_request(argc, argv, &request);
    return error ? cli_misuse(&merge_command, error) : cli_finish(merge(&request));
}

const struct command merge_command = {
    .name = "merge",
    .summary = "Add up traces",
    .help = help,
    .run = run,
};
