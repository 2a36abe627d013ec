#include "cli/report.h"
#include "cli/draft.h"
#include "cli/findings.h"

#include <inttypes.h>

static const char help[] =
    "Usage: perch report [FILE] [OPTIONS]\n"
    "\n"
    "Ranks functions by the branches they executed, conditional branches with how often they\n"
    "were taken, and calls from one function to another. Code without symbols is shown as\n"
    "module+address. For a trace of `perch adapt`, it shows the findings. FILE is perch.trace\n"
    "unless given.\n"
    "\n"
    "Options:\n"
    "      --paths          Instead, rank the sequences of branches, across calls\n"
    "      --latency        Instead, show how long calls took; needs record --timestamps\n"
    "      --streams        Instead, rank the sequences of references to data that repeat;\n"
    "                       needs record --references\n"
    "      --annotate FUNCTION\n"
    "                       Instead, show its source and instructions with their counts\n"
    "      --html           Instead, write a page with a flame graph, tables and graphs\n"
    "  -o, --output OUT     Where that goes (default: perch.html); - is standard output\n"
    "      --top N          Show N of each; 0 shows all (default: 20, and all with --json)\n"
    "      --json           Print one JSON object, with names in full\n" FLEET_HELP FILTER_HELP "\n"
    "Examples:\n"
    "  perch report\n"
    "  perch report db.trace --top 50 --module mariadbd --from 10s\n"
    "  perch report --annotate 'JOIN::exec'\n"
    "  perch report --html -o db.html\n"
    "  perch report --clickhouse http://db.example:8123 --service mariadbd --from -1d\n"
    "  perch report --json | jq -r '.functions[0].name'\n";

enum view {
    VIEW_HOT,
    VIEW_PATHS,
    VIEW_LATENCY,
    VIEW_STREAMS,
    VIEW_ANNOTATE,
    VIEW_HTML,
};

static const struct {
    enum detail detail;
    size_t usual_top;
    void (*print)(const struct report *report);
    void (*put)(const struct report *report, json_t *root);
} views[] = {
    [VIEW_HOT] = {DETAIL_NAMES, 20, report_print_hot, report_put_hot},
    [VIEW_PATHS] = {DETAIL_NAMES, 10, report_print_paths, report_put_paths},
    [VIEW_LATENCY] = {DETAIL_NAMES, 20, report_print_latency, report_put_latency},
    [VIEW_STREAMS] = {DETAIL_NAMES, 10, report_print_streams, report_put_streams},
    [VIEW_ANNOTATE] = {DETAIL_CODE, 0, report_print_annotated, report_put_annotated},
    [VIEW_HTML] = {DETAIL_CODE, 2000, NULL, NULL},
};

struct request {
    const char *path;
    struct input_options input;
    enum view view;
    const char *function;
    const char *output;
    bool has_top;
    uint64_t top;
    bool as_json;
};

static void request_free(struct request *request)
{
    input_options_free(&request->input);
}

static void print_json(const struct report *report, enum view view)
{
    const struct trace *trace = report->input->trace;
    const struct profile *profile = report->input->profile;
    json_t *root = json_object();
    json_put(root, "complete", json_boolean(trace_is_complete(trace, &profile->totals)));
    json_put(root, "lost", json_of_count(trace_count_lost(trace, &profile->totals)));
    json_put(root, "total_branches", json_of_count(profile->branches));
    json_put(root, "scale", json_real(profile->scale));
    views[view].put(report, root);
    json_print(root);
}

static void print_heading(const struct trace *trace, const struct profile *profile)
{
    uint64_t recordings = trace->catalog.sum.recordings;
    uint64_t windows = trace_count_windows(trace, &profile->totals);
    uint64_t lost = trace_count_lost(trace, &profile->totals);
    uint64_t threads = 0;
    vec_each (thread, &trace->catalog.threads)
        threads += !(*thread)->is_left_out;
    print_untrusted(trace->file.path);
    printf(": %s branches of ", cli_count(profile->branches).text);
    if (recordings)
        printf("%" PRIu64 " recording%s\n", recordings, plural(recordings));
    else
        printf("%" PRIu64 " thread%s in %" PRIu64 " window%s\n", threads, plural(threads), windows,
               plural(windows));
    if (profile->scale != 1)
        printf("This is a sample, of about 1 branch in %.3g. Counts are as recorded.\n",
               profile->scale);
    if (lost)
        printf("Data was lost in %" PRIu64 " place%s; `perch info` says why.\n", lost,
               plural(lost));
}

static void print_text(const struct report *report, enum view view)
{
    print_heading(report->input->trace, report->input->profile);
    if (report->input->profile->branches)
        views[view].print(report);
    else if (input_has_filters(report->input->options))
        puts("No branch passes the filters.");
    else
        puts("Nothing ran while perch was recording. Record for longer, or under load.");
}

static struct error *keep_page(struct draft *draft)
{
    const char *path = draft->path;
    TRY(draft_keep(draft));
    if (strcmp(path, "-") != 0)
        cli_note("wrote %s", path);
    return NULL;
}

static struct error *write_html(const struct report *report, const char *path)
{
    AUTO(draft_drop) struct draft draft = {0};
    TRY(draft_open(path, &draft));
    report_write_html(report, draft.file);
    return keep_page(&draft);
}

static struct error *report_findings(const struct request *request, const struct trace *trace)
{
    AUTO(findings_drop) struct findings findings = {0};
    AUTO(draft_drop) struct draft draft = {0};
    size_t top = request->has_top || request->as_json ? request->top : views[VIEW_HOT].usual_top;
    if ((request->view != VIEW_HOT && request->view != VIEW_HTML) ||
        input_has_filters(&request->input))
        return advise(fail("%s is from `perch adapt`, and has only findings", trace->file.path),
                      "give no filter, and no view but --html or --json");
    TRY(findings_replay(trace, NO_SECOND_THOUGHTS, &findings));
    if (request->view == VIEW_HOT) {
        (request->as_json ? findings_print_json : findings_print)(&findings, top);
        return cli_flush_output();
    }
    TRY(draft_open(request->output, &draft));
    findings_write_html(&findings, top, basename(trace->file.path), draft.file);
    return keep_page(&draft);
}

static struct error *check_trace(const struct trace *trace, enum view view)
{
    const struct trace_recording *recording = &trace->catalog.recording;
    if (view == VIEW_PATHS && recording->mode != TRACE_MODE_PATHS)
        return advise(fail("%s has counts, and no order of branches", trace->file.path),
                      "read a single recording that was made without --edges");
    if (view == VIEW_LATENCY && !recording->has_stamps)
        return advise(fail("%s has no times of calls", trace->file.path),
                      "record with --timestamps");
    if (view == VIEW_STREAMS && !trace->has_references)
        return advise(fail("%s has no references to data", trace->file.path),
                      "record with --references");
    return NULL;
}

static void report_drop(struct report *report)
{
    vec_free(&report->functions);
}

static struct error *report_trace(const struct request *request)
{
    AUTO(input_close) struct input input = {0};
    AUTO(report_drop) struct report report = {.input = &input, .top = request->top};
    TRY(input_open(request->path, &request->input, views[request->view].detail, &input));
    if (input.trace->has_journal)
        return report_findings(request, input.trace);
    TRY(check_trace(input.trace, request->view));
    if (request->function)
        TRY(focus_find_functions(&input.trace->catalog, request->function, &report.functions));
    input_count(&input);

    if (!request->has_top && !request->as_json)
        report.top = views[request->view].usual_top;
    if (request->view == VIEW_HTML)
        return write_html(&report, request->output);
    (request->as_json ? print_json : print_text)(&report, request->view);
    return cli_flush_output();
}

static struct error *take_option(int option, char **argv, struct request *request)
{
    switch (option) {
    case 't':
        request->has_top = true;
        return cli_parse_number("--top", optarg, 0, UINT32_MAX, &request->top);
    case 'j':
        request->as_json = true;
        return NULL;
    case 'o':
        request->output = optarg;
        return NULL;
    case VIEW_PATHS ... VIEW_HTML:
        if (request->view)
            return advise(
                fail("--paths, --latency, --streams, --annotate and --html are different reports"),
                "give one of them, once");
        request->view = (enum view)option;
        request->function = option == VIEW_ANNOTATE ? optarg : NULL;
        return NULL;
    default:
        return input_take_option(option, argv, &request->input);
    }
}

static struct error *check_output(struct request *request)
{
    if (request->view != VIEW_HTML && request->output)
        return advise(fail("-o is only for --html"), "other reports go to standard output");
    if (request->view != VIEW_HTML)
        return NULL;
    if (request->as_json)
        return advise(fail("both --html and --json are given"), "give one of them");
    if (!request->output)
        request->output = "perch.html";
    return draft_check_against(request->output, request->path);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"top", required_argument, NULL, 't'},
        {"json", no_argument, NULL, 'j'},
        {"paths", no_argument, NULL, VIEW_PATHS},
        {"latency", no_argument, NULL, VIEW_LATENCY},
        {"streams", no_argument, NULL, VIEW_STREAMS},
        {"annotate", required_argument, NULL, VIEW_ANNOTATE},
        {"html", no_argument, NULL, VIEW_HTML},
        {"output", required_argument, NULL, 'o'},
        FILTER_OPTIONS,
        FLEET_OPTIONS,
        {0},
    };
    AUTO(request_free) struct request request = {0};
    struct error *error = NULL;
    for (int option; !error && (option = getopt_long(argc, argv, ":o:h", options, NULL)) != -1;) {
        if (option == 'h')
            return cli_help(&report_command);
        error = take_option(option, argv, &request);
    }
    if (!error)
        error = input_path(argc, argv, &request.input, &request.path);
    if (!error)
        error = check_output(&request);
    return error ? cli_misuse(&report_command, error) : cli_finish(report_trace(&request));
}

const struct command report_command = {
    .name = "report",
    .summary = "Show the hot functions, branches, paths and instructions of a trace",
    .help = help,
    .run = run,
};
