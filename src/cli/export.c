#include "export/export.h"
#include "cli/draft.h"
#include "cli/findings.h"
#include "cli/input.h"

static const char help[] =
    "Usage: perch export [FILE] --format FORMAT [OPTIONS] -o OUT\n"
    "\n"
    "Writes a profile for another tool. FILE is perch.trace unless given. Counts from a sample "
    "are\n"
    "scaled up to estimates. Four formats are of one module, which is the main executable unless\n"
    "--module names another. If that names a file, it must be the build that was recorded.\n"
    "\n"
    "Formats:\n"
    "  bolt       One module's branches and ranges, for llvm-bolt -pa\n"
    "  llvm       The same for llvm-profgen, and so for clang -fprofile-sample-use\n"
    "  gcc        The same for create_gcov, and so for gcc -fauto-profile\n"
    "  lcov       One module's lines, functions and branches, for genhtml\n"
    "  pprof      Call stacks with their instructions and calls\n"
    "  folded     Call stacks with their instructions, for flamegraph.pl\n"
    "  callgrind  Calls and instructions, for callgrind_annotate and KCachegrind\n"
    "  perfetto   A timeline of every call; needs record --timestamps, or adapt\n"
    "  drcov      The blocks that ran, for Lighthouse\n"
    "\n"
    "Options:\n"
    "      --format FORMAT  One of those\n"
    "  -o, --output OUT     Where to write; - is standard output\n"
    "      --unscaled       Write the counts as they were recorded\n"
    "      --shortest TIME  Leave briefer calls out of a timeline, such as 10us\n" FLEET_HELP
        FILTER_HELP "\n"
    "Examples:\n"
    "  perch export --format bolt --module ./app -o app.pa\n"
    "  perch export --format pprof -o app.pb && go tool pprof -top app.pb\n"
    "  perch export --format folded --thread 'worker*' -o - | flamegraph.pl > app.svg\n"
    "  perch export --format perfetto --from 2s --to 3s -o app.json\n";

struct request {
    const char *path;
    struct input_options input;
    name_list modules;
    const struct export_format *format;
    const char *output;
    uint64_t shortest;
    bool is_unscaled;
};

static void request_free(struct request *request)
{
    input_options_free(&request->input);
    vec_free(&request->modules);
}

static struct error *check_request(struct request *request)
{
    if (!request->output)
        return advise(fail("no output is given"), "add -o FILE, or -o - for standard output");
    if (request->format->is_of_one_module && request->modules.count > 1)
        return advise(fail("a profile in the format %s is of one module", request->format->name),
                      "give --module once");
    if (request->shortest && request->format != &perfetto_format)
        return advise(fail("--shortest is only for a timeline"),
                      "leave it out, or give --format perfetto");
    vec_each (file, &request->input.debug_files)
        TRY(draft_check_against(request->output, *file));
    return draft_check_against(request->output, request->path);
}

/* A module that is named by its file may have run from another path. */
static struct error *choose_modules(const struct request *request, struct catalog *catalog,
                                    const struct binary **out)
{
    bool narrows = request->modules.count && !request->format->is_of_one_module;
    vec_each (binary, &catalog->binaries)
        (*binary)->is_left_out = narrows;
    catalog->unknown.is_left_out = narrows;
    vec_each (name, &request->modules) {
        if (narrows && strpbrk(*name, "*?["))
            TRY(focus_add_modules(catalog, *name));
        else
            TRY(export_find_binary(catalog, *name, out));
        if (*out)
            catalog->binaries.items[(*out)->index]->is_left_out = false;
    }
    return NULL;
}

static void warn_about_stacks(const struct tree *tree, const struct input *input)
{
    double whole = tree_whole_share(tree, &input->trace->catalog);
    if (tree->is_flat)
        cli_warn("%s has counts and no call stacks, so each function stands alone",
                 input->trace->file.path);
    else if (whole < 0.9 && tree->nodes.items[TREE_ROOT].total)
        cli_warn("only %.0f%% of the instructions have whole stacks; the rest are under [unknown]",
                 100 * whole);
    if (tree->is_folded)
        cli_warn("the call tree is too deep or too large, so some stacks are shortened");
}

static struct error *explain_emptiness(const struct export_subject *subject)
{
    if (subject->binary)
        return advise(fail("the profile would be empty: no branch of %s was taken while recording",
                           subject->binary->path),
                      "record while it is busy, or name another module with --module");
    return advise(fail("the profile would be empty: nothing in %s is left to show",
                       subject->trace->file.path),
                  "widen the filters, or record for longer");
}

/* Standard output gets nothing of an empty profile, so what is small is put together in memory. */
static struct error *write_profile(const struct request *request,
                                   const struct export_subject *subject)
{
    AUTO(draft_drop) struct draft draft = {0};
    AUTO(mem_drop) char *data = NULL;
    size_t size = 0;
    TRY(draft_open(request->output, &draft));
    bool is_buffered =
        !draft.temporary && !request->format->has_stacks && request->format != &perfetto_format;
    FILE *out = is_buffered ? open_memstream(&data, &size) : draft.file;
    if (!out)
        abort();
    uint64_t records = request->format->write(subject, out);
    if (is_buffered && fclose(out))
        abort();
    if (!records)
        return explain_emptiness(subject);
    if (is_buffered)
        fwrite(data, 1, size, draft.file);
    return draft_keep(&draft);
}

static void summarise(const struct request *request, const struct export_subject *subject)
{
    const struct profile *profile = subject->profile;
    AUTO(mem_drop) char *remark = export_remark(subject);
    if (subject->binary)
        cli_note("exported %s branches of %s",
                 cli_count(profile->by_binary[subject->binary->index]).text, subject->binary->path);
    else
        cli_note("exported %s branches", cli_count(profile->branches).text);
    if (remark && request->format->has_counts)
        cli_note("the %s; --unscaled leaves them as recorded", remark);
}

static struct error *export_findings(const struct request *request, const struct trace *trace)
{
    AUTO(findings_drop) struct findings findings = {0};
    AUTO(draft_drop) struct draft draft = {0};
    if (request->format != &perfetto_format || input_has_filters(&request->input) ||
        request->modules.count || request->shortest)
        return advise(fail("%s is from `perch adapt`, and has no branches", trace->file.path),
                      "export all of it with --format perfetto, or use `perch record`");
    TRY(findings_replay(trace, NO_SECOND_THOUGHTS, &findings));
    TRY(draft_open(request->output, &draft));
    findings_write_timeline(&findings, trace, draft.file);
    return draft_keep(&draft);
}

static struct error *export_trace(const struct request *request)
{
    const struct export_format *format = request->format;
    AUTO(input_close) struct input input = {0};
    const struct binary *binary = NULL;
    TRY(input_open(request->path, &request->input, DETAIL_CODE, &input));
    if (input.trace->has_journal)
        return export_findings(request, input.trace);
    TRY(choose_modules(request, &input.trace->catalog, &binary));
    input.trace->reads_estimates = !request->is_unscaled && trace_has_estimates(input.trace);
    input_count(&input);
    if (!input.profile->branches)
        return advise(fail("the profile would be empty: %s holds no branches%s",
                           input.trace->file.path,
                           input_has_filters(&request->input) || request->modules.count
                               ? " that pass the filters"
                               : ""),
                      "record for longer, or while the program is busy");
    if (format->is_of_one_module && !binary)
        TRY(export_find_main(&input.trace->catalog, input.profile, &binary));

    AUTO(tree_drop) struct tree tree = {0};
    struct export_subject subject = {
        .trace = input.trace,
        .profile = input.profile,
        .debuginfo = input.debuginfo,
        .binary = format->is_of_one_module ? binary : NULL,
        .tree = &tree,
        .scale = request->is_unscaled || input.trace->reads_estimates ? 1 : input.profile->scale,
        .shortest = request->shortest,
        .warn = cli_warn,
    };
    if (format->check)
        TRY(format->check(&subject));
    if (format->has_stacks) {
        tree = tree_build(input.trace, input.profile);
        warn_about_stacks(&tree, &input);
    }
    TRY(write_profile(request, &subject));
    summarise(request, &subject);
    return NULL;
}

static struct error *take_option(int option, char **argv, struct request *request)
{
    switch (option) {
    case 'f':
        return export_find_format(optarg, &request->format);
    case 'o':
        request->output = optarg;
        return NULL;
    case 'u':
        request->is_unscaled = true;
        return NULL;
    case 's':
        return cli_parse_duration("--shortest", optarg, &request->shortest);
    case OPTION_MODULE:
        vec_push(&request->modules, optarg);
        vec_push(&request->input.debug_files, optarg);
        return NULL;
    default:
        return input_take_option(option, argv, &request->input);
    }
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"format", required_argument, NULL, 'f'},
        {"output", required_argument, NULL, 'o'},
        {"unscaled", no_argument, NULL, 'u'},
        {"shortest", required_argument, NULL, 's'},
        FILTER_OPTIONS,
        FLEET_OPTIONS,
        {0},
    };
    AUTO(request_free) struct request request = {0};
    struct error *error = NULL;
    for (int option; !error && (option = getopt_long(argc, argv, ":o:h", options, NULL)) != -1;) {
        if (option == 'h')
            return cli_help(&export_command);
        error = take_option(option, argv, &request);
    }
    if (!error)
        error = input_path(argc, argv, &request.input, &request.path);
    if (!error && !request.format)
        return cli_misuse(&export_command,
                          advise(fail("no format is given"), "add one, such as --format bolt"));
    if (!error)
        error = check_request(&request);
    return error ? cli_misuse(&export_command, error) : cli_finish(export_trace(&request));
}

const struct command export_command = {
    .name = "export",
    .summary = "Write a profile for BOLT, AutoFDO, pprof and other tools",
    .help = help,
    .run = run,
};
