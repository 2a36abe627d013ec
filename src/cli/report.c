#include "cli/reading.h"
#include "profile/hot.h"

#include <getopt.h>
#include <inttypes.h>

static const char help[] =
    "Usage: perch report [FILE] [--top N] [--json]\n"
    "\n"
    "Ranks functions by the branches they executed, conditional branches with how often they\n"
    "were taken, and calls from one function to another. Code without symbols is shown as\n"
    "module+address. FILE is perch.trace unless given.\n"
    "\n"
    "Options:\n"
    "  --top N     Show N of each; 0 shows all (default: 20, and all with --json)\n"
    "  --json      Print one JSON object, with names in full\n"
    "  -h, --help  Print this help\n"
    "\n"
    "Examples:\n"
    "  perch report\n"
    "  perch report db.trace --top 50\n"
    "  perch report --json | jq -r '.functions[0].name'\n";

enum {
    DEFAULT_TOP = 20,
    NAME_WIDTH = 56,
    CALL_NAME_WIDTH = 44,
    FILE_WIDTH = 32,
};

struct request {
    const char *path;
    uint64_t top;
    bool as_json;
};

struct report {
    const struct trace *trace;
    const struct profile *profile;
    struct hot hot; /* cut to the length asked for */
};

static void put_location(json_t *object, struct location location)
{
    struct source_line source = source_line_at(location);
    json_put(object, "module", json_of_text(location.binary->path));
    json_put(object, "address", json_of_address(location.address));
    json_put(object, "file", json_of_text(source.file));
    json_put(object, "line", source.file ? json_of_count(source.line) : json_null());
}

static json_t *json_of_name(struct function function)
{
    AUTO(mem_drop) char *name = function_name(function, NAME_FULL);
    return json_of_text(name);
}

static json_t *json_of_function(const struct hot_function *function)
{
    json_t *object = json_object();
    json_put(object, "name", json_of_name(function->key));
    json_put(object, "symbol", json_of_text(function->key.symbol));
    put_location(object, function->key.start);
    json_put(object, "branches", json_of_count(function->branches));
    json_put(object, "calls", json_of_count(function->calls));
    return object;
}

static json_t *json_of_branch(const struct hot_branch *branch)
{
    json_t *object = json_object();
    json_put(object, "function", json_of_name(function_at(branch->key)));
    put_location(object, branch->key);
    json_put(object, "count", json_of_count(branch->count));
    json_put(object, "taken", json_of_count(branch->taken));
    json_put(object, "bias", json_real((double)branch->taken / (double)branch->count));
    return object;
}

static json_t *json_of_call(const struct hot_call *call)
{
    json_t *object = json_object();
    json_put(object, "caller", json_of_name(call->key.caller));
    put_location(object, call->site);
    json_put(object, "callee", json_of_name(call->key.callee));
    json_put(object, "callee_module", json_of_text(call->key.callee.start.binary->path));
    json_put(object, "callee_address", json_of_address(call->key.callee.start.address));
    json_put(object, "count", json_of_count(call->count));
    return object;
}

static void print_json(const struct report *report)
{
    json_t *functions = json_array();
    vec_each (function, &report->hot.functions)
        json_array_append_new(functions, json_of_function(function));
    json_t *branches = json_array();
    vec_each (branch, &report->hot.branches)
        json_array_append_new(branches, json_of_branch(branch));
    json_t *calls = json_array();
    vec_each (call, &report->hot.calls)
        json_array_append_new(calls, json_of_call(call));

    const struct scan_totals *totals = &report->profile->totals;
    json_t *root = json_object();
    json_put(root, "complete", json_boolean(trace_is_complete(report->trace, totals)));
    json_put(root, "lost", json_of_count(trace_count_lost(report->trace, totals)));
    json_put(root, "total_branches", json_of_count(report->profile->branches));
    json_put(root, "functions", functions);
    json_put(root, "branches", branches);
    json_put(root, "calls", calls);
    json_print(root);
}

/* Prints untrusted text in no more than `width` columns, and returns how many it took. */
static int print_within(const char *text, size_t width)
{
    AUTO(mem_drop) char *printable = cli_printable(text);
    AUTO(mem_drop) char *shortened = name_shorten(printable, width);
    fputs(shortened, stdout);
    int characters = 0;
    for (const char *at = shortened; *at; at++)
        characters += ((uint8_t)*at & 0xc0) != 0x80;
    return characters;
}

static void print_column(const char *text, size_t width)
{
    printf("%*s", (int)width - print_within(text, width), "");
}

/* Ends a row with the source line, or else the module's name. */
static void print_where(struct location location)
{
    struct source_line source = source_line_at(location);
    fputs("  ", stdout);
    print_within(source.file ? basename(source.file) : location.binary->name, FILE_WIDTH);
    if (source.file)
        printf(":%u", source.line);
    putchar('\n');
}

static void print_count(uint64_t count, uint64_t total)
{
    printf("%6.2f%% %13" PRIu64, percent_of(count, total), count);
}

static void print_functions(const struct report *report)
{
    printf("\nHottest functions\n%7s %13s %11s  %-*s  %s\n", "share", "branches", "calls",
           NAME_WIDTH, "function", "where");
    vec_each (function, &report->hot.functions) {
        AUTO(mem_drop) char *name = function_name(function->key, NAME_BRIEF);
        print_count(function->branches, report->profile->branches);
        printf(" %11" PRIu64 "  ", function->calls);
        print_column(name, NAME_WIDTH);
        print_where(function->key.start);
    }
}

static void print_branches(const struct report *report)
{
    const uint64_t *counts = report->profile->by_transfer;
    printf("\nHottest conditional branches\n%7s %13s %11s  %-*s  %s\n", "share", "executed",
           "taken", NAME_WIDTH, "branch", "where");
    vec_each (branch, &report->hot.branches) {
        AUTO(mem_drop) char *name = location_name(branch->key);
        print_count(branch->count, counts[TRANSFER_TAKEN] + counts[TRANSFER_NOT_TAKEN]);
        printf(" %10.1f%%  ", percent_of(branch->taken, branch->count));
        print_column(name, NAME_WIDTH);
        print_where(branch->key);
    }
}

static void print_calls(const struct report *report)
{
    const uint64_t *counts = report->profile->by_transfer;
    printf("\nHottest calls\n%7s %13s  %-*s    %s\n", "share", "calls", CALL_NAME_WIDTH, "caller",
           "callee");
    vec_each (call, &report->hot.calls) {
        AUTO(mem_drop) char *caller = function_name(call->key.caller, NAME_BRIEF);
        AUTO(mem_drop) char *callee = function_name(call->key.callee, NAME_BRIEF);
        print_count(call->count, counts[TRANSFER_CALL] + counts[TRANSFER_INDIRECT_CALL]);
        fputs("  ", stdout);
        print_column(caller, CALL_NAME_WIDTH);
        fputs(" -> ", stdout);
        print_within(callee, CALL_NAME_WIDTH);
        putchar('\n');
    }
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void print_text(const struct report *report)
{
    const struct trace *trace = report->trace;
    uint64_t threads = trace->catalog.threads.count;
    uint64_t windows = trace_count_windows(trace, &report->profile->totals);
    uint64_t lost = trace_count_lost(trace, &report->profile->totals);
    print_untrusted(trace->file.path);
    printf(": %s branches of %" PRIu64 " thread%s in %" PRIu64 " window%s\n",
           cli_count(report->profile->branches).text, threads, plural(threads), windows,
           plural(windows));
    if (lost)
        printf("Data was lost in %" PRIu64 " place%s; `perch info` says why.\n", lost,
               plural(lost));
    if (!report->profile->branches) {
        puts("Nothing ran while perch was recording. Record for longer, or under load.");
        return;
    }
    print_functions(report);
    print_branches(report);
    print_calls(report);
}

static struct error *report_trace(const struct request *request)
{
    AUTO(trace_drop) struct trace *trace = NULL;
    TRY(reading_open(request->path, &trace));
    AUTO(profile_drop) struct profile *profile = profile_count(trace);
    reading_warn(trace, &profile->totals);

    struct report report = {trace, profile, hot_rank(profile, request->top)};
    if (request->as_json)
        print_json(&report);
    else
        print_text(&report);
    hot_drop(&report.hot);
    return cli_flush_output();
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"top", required_argument, NULL, 't'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct request request = {0};
    const char *top = NULL;
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h')
            return cli_help(&report_command);
        if (option == 't')
            top = optarg;
        else if (option == 'j')
            request.as_json = true;
        else
            return cli_misuse(&report_command, cli_bad_option(option, argv));
    }
    request.top = request.as_json ? 0 : DEFAULT_TOP;
    struct error *error = reading_path(argc, argv, &request.path);
    if (!error && top)
        error = cli_parse_number("--top", top, 0, UINT32_MAX, &request.top);
    return error ? cli_misuse(&report_command, error) : cli_finish(report_trace(&request));
}

const struct command report_command = {
    .name = "report",
    .summary = "Rank the functions, branches and calls of a trace",
    .help = help,
    .run = run,
};
