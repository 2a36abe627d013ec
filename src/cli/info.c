#include "base/clock.h"
#include "cli/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

static const char help[] =
    "Usage: perch info [FILE] [OPTIONS]\n"
    "\n"
    "Says what a trace holds and what it does not: its windows, threads, modules and branches,\n"
    "its gaps and losses, what it cost, and how far its profile has converged. The recording may\n"
    "still be running. FILE is perch.trace unless given.\n"
    "\n"
    "Options:\n"
    "      --json           Print one JSON object\n" FLEET_HELP FILTER_HELP "\n"
    "Examples:\n"
    "  perch info\n"
    "  perch info db.trace --json | jq '.lost, .gaps'\n";

enum {
    MAX_ROWS = 20 /* of each list in the text */
};

struct info {
    const struct trace *trace;
    const struct catalog *catalog;
    const struct profile *profile;
    const struct scan_totals *totals;
    VEC(struct reason) losses; /* the recorder's, and those found in reading */
};

static void add_loss(struct info *info, const char *name, uint64_t count)
{
    if (count)
        vec_push(&info->losses, (struct reason){.name = name, .count = count});
}

static void list_losses(struct info *info)
{
    vec_each (reason, &info->catalog->losses.all)
        add_loss(info, reason->name, reason->count);
    add_loss(info, "before_merging", info->catalog->sum.lost);
    add_loss(info, "damaged_chunk", info->totals->damaged_chunks);
    add_loss(info, "bad_segment", info->totals->bad_segments);
    add_loss(info, "bad_count", info->totals->bad_counts);
    add_loss(info, "broken_join", info->totals->broken_joins);
}

static double bits_per_branch(const struct info *info)
{
    uint64_t branches = info->profile->branches;
    return branches ? 8.0 * (double)info->trace->file.size / (double)branches : 0;
}

static bool has_edges(const struct info *info)
{
    return info->catalog->recording.mode == TRACE_MODE_EDGES;
}

static uint64_t recorder_cpu(const struct catalog *catalog)
{
    return catalog->has_ending ? catalog->ending.recorder_cpu : catalog->cost.recorder_cpu;
}

/* NAN if the trace does not say. */
static double cost_share(const struct trace_cost *cost)
{
    if (!cost->target_cpu)
        return NAN;
    return ((double)cost->recorder_cpu + (double)cost->in_target) / (double)cost->target_cpu;
}

static double budget_share(uint64_t parts_per_million)
{
    return (double)parts_per_million / 1e6;
}

/* As they were last set. */
static struct trace_cost latest_dials(const struct catalog *catalog)
{
    const struct trace_recording *first = &catalog->recording;
    if (catalog->has_cost)
        return catalog->cost;
    return (struct trace_cost){.budget = first->budget,
                               .window = first->window,
                               .every = first->every,
                               .burst = first->burst,
                               .skip = first->skip};
}

static json_t *json_of_share(double share)
{
    return isnan(share) ? json_null() : json_real(share);
}

static json_t *json_of_us(uint64_t ns)
{
    return json_of_count(ns / MICROSECOND + (ns % MICROSECOND != 0));
}

static void put_recording(json_t *root, const struct info *info)
{
    const struct catalog *catalog = info->catalog;
    const struct trace_recording *recording = &catalog->recording;
    json_put(root, "format_version", json_of_count(info->trace->file.version));
    json_put(root, "recorder", json_of_text(recording->recorder));
    json_put(root, "cpu", json_of_text(recording->cpu));
    json_put(root, "started_unix", json_of_count(recording->wall_time / SECOND));
    json_put(root, "mode",
             json_string(info->trace->has_journal ? "adaptive"
                         : has_edges(info)        ? "edges"
                                                  : "paths"));
    json_put(root, "timestamps", json_boolean(recording->has_stamps));
    json_put(root, "recordings", json_of_count(MAX(catalog->sum.recordings, 1U)));
    json_put(root, "scale", json_real(info->profile->scale));
    json_put(root, "budget", json_real(budget_share(recording->budget)));
    json_put(root, "window_us", json_of_us(recording->window));
    json_put(root, "every_us", json_of_us(recording->every));
    json_put(root, "burst", json_of_count(recording->burst));
    json_put(root, "skip", json_of_count(recording->skip));
    json_put(root, "complete", json_boolean(trace_is_complete(info->trace, info->totals)));
    json_put(root, "ending", json_of_text(catalog->ending.reason));
    json_put(root, "duration_us", json_of_us(trace_duration(info->trace, info->totals)));
    json_put(root, "in_windows_us", json_of_us(catalog->window_time));
    json_put(root, "max_pause_us", json_of_us(catalog->max_pause));
    json_put(root, "pauses", json_of_count(catalog->pauses.count));
    json_put(root, "median_pause_us", json_of_us(catalog->pauses.median));
    json_put(root, "p99_pause_us", json_of_us(catalog->pauses.p99));
    json_put(root, "recorder_cpu_us", json_of_us(recorder_cpu(catalog)));
}

static void put_cost(json_t *root, const struct info *info)
{
    const struct trace_cost *cost = &info->catalog->cost;
    json_put(root, "cost", json_of_share(cost_share(cost)));
    json_put(root, "target_cpu_us", json_of_us(cost->target_cpu));
    json_put(root, "in_target_us", json_of_us(cost->in_target));

    struct trace_cost latest = latest_dials(info->catalog);
    json_t *dials = json_object();
    json_put(dials, "budget", json_real(budget_share(latest.budget)));
    json_put(dials, "window_us", json_of_us(latest.window));
    json_put(dials, "every_us", json_of_us(latest.every));
    json_put(dials, "burst", json_of_count(latest.burst));
    json_put(dials, "skip", json_of_count(latest.skip));
    json_put(root, "dials", dials);
    json_put(root, "estimated_overlap", json_of_share(info->profile->overlap));
}

static void put_counts(json_t *root, const struct info *info)
{
    json_put(root, "windows", json_of_count(trace_count_windows(info->trace, info->totals)));
    json_put(root, "bursts", json_of_count(info->totals->bursts));
    json_put(root, "segments", json_of_count(info->totals->segments));
    json_put(root, "threads", json_of_count(info->catalog->threads.count));
    json_put(root, "branches", json_of_count(info->profile->branches));
    json_t *kinds = json_object();
    for (enum transfer i = 0; i < TRANSFERS; i++)
        json_put(kinds, transfer_name(i), json_of_count(info->profile->by_transfer[i]));
    json_put(root, "kinds", kinds);
    json_put(root, "file_bytes", json_of_count(info->trace->file.size));
    json_put(root, "bits_per_branch", json_real(bits_per_branch(info)));
}

static void put_omissions(json_t *root, const struct info *info)
{
    json_t *losses = json_object();
    vec_each (reason, &info->losses)
        json_put(losses, reason->name, json_of_count(reason->count));
    json_t *gaps = json_object();
    json_t *gap_times = json_object();
    vec_each (reason, &info->catalog->gaps.all) {
        json_put(gaps, reason->name, json_of_count(reason->count));
        json_put(gap_times, reason->name, json_of_us(reason->time));
    }
    json_put(root, "lost", json_of_count(trace_count_lost(info->trace, info->totals)));
    json_put(root, "losses", losses);
    json_put(root, "bad_segments", json_of_count(info->totals->bad_segments));
    json_put(root, "gaps", gaps);
    json_put(root, "gap_us", gap_times);
}

static uint32_t most_versions(const struct catalog *catalog)
{
    uint32_t most = 0;
    vec_each (space, &catalog->spaces)
        most = MAX(most, blocks_most_versions(&(*space)->blocks));
    return most;
}

static json_t *json_of_process(const struct catalog_process *process)
{
    json_t *object = json_object();
    json_put(object, "pid", json_of_count(process->pid));
    json_put(object, "command", json_of_text(process->command));
    return object;
}

static json_t *json_of_thread(const struct info *info, const struct catalog_thread *thread)
{
    json_t *object = json_object();
    json_put(object, "tid", json_of_count(thread->tid));
    json_put(object, "pid", json_of_count(thread->process->pid));
    json_put(object, "name", json_of_text(thread->name));
    json_put(object, "branches", json_of_count(info->profile->by_thread[thread->index]));
    return object;
}

static json_t *json_of_binary(const struct info *info, const struct binary *binary)
{
    json_t *object = json_object();
    json_put(object, "path", json_of_text(binary->path));
    json_put(object, "build_id", json_of_text(*binary->build_id ? binary->build_id : NULL));
    json_put(object, "branches", json_of_count(info->profile->by_binary[binary->index]));
    return object;
}

static void put_lists(json_t *root, const struct info *info)
{
    json_t *processes = json_array();
    vec_each (process, &info->catalog->processes)
        json_array_append_new(processes, json_of_process(*process));
    json_t *threads = json_array();
    vec_each (thread, &info->catalog->threads)
        json_array_append_new(threads, json_of_thread(info, *thread));
    json_t *modules = json_array();
    vec_each (binary, &info->catalog->binaries)
        json_array_append_new(modules, json_of_binary(info, *binary));
    json_put(root, "code_versions", json_of_count(most_versions(info->catalog)));
    json_put(root, "processes", processes);
    json_put(root, "thread_list", threads);
    json_put(root, "modules", modules);
}

static struct info info_of(const struct input *input)
{
    struct info info = {.trace = input->trace,
                        .catalog = &input->trace->catalog,
                        .profile = input->profile,
                        .totals = &input->profile->totals};
    list_losses(&info);
    return info;
}

static void info_drop(struct info *info)
{
    vec_free(&info->losses);
}

json_t *json_of_info(const struct input *input)
{
    AUTO(info_drop) struct info info = info_of(input);
    json_t *root = json_object();
    put_recording(root, &info);
    put_cost(root, &info);
    put_counts(root, &info);
    put_omissions(root, &info);
    put_lists(root, &info);
    return root;
}

PRINTF_LIKE(2, 3) static void print_row(const char *label, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    printf("%-10s ", label);
    print_untrusted(text);
    puts(length < (int)sizeof text ? "" : "...");
}

static void print_recording(const struct info *info)
{
    const struct trace_recording *recording = &info->catalog->recording;
    time_t seconds = (time_t)(recording->wall_time / SECOND);
    struct tm fields;
    char date[64] = "";
    if (localtime_r(&seconds, &fields))
        strftime(date, sizeof date, "%F %T %Z", &fields);

    print_row("Trace", "%s, %s%s", info->trace->file.path, cli_size(info->trace->file.size).text,
              trace_is_complete(info->trace, info->totals) ? "" : ", incomplete");
    print_row("Recorded", "%s by %s on %s", date, recording->recorder, recording->cpu);
    for (size_t i = 0; i < MIN(info->catalog->processes.count, MAX_ROWS); i++) {
        const struct catalog_process *process = info->catalog->processes.items[i];
        print_row("Process", "%u: %s", process->pid, process->command);
    }
    if (info->catalog->processes.count > MAX_ROWS)
        print_row("", "and %zu more", info->catalog->processes.count - MAX_ROWS);
}

static void print_timing(const struct info *info)
{
    const struct catalog *catalog = info->catalog;
    struct trace_cost dials = latest_dials(catalog);
    const char *mode = has_edges(info)                 ? "edge counts, "
                       : catalog->recording.has_stamps ? "timestamps, "
                                                       : "";
    uint64_t duration = trace_duration(info->trace, info->totals);
    if (info->trace->has_journal)
        print_row("Mode", "adaptive; `perch report` shows the findings");
    else if (dials.window)
        print_row("Mode", "%s%sa window of %s every %s", mode, dials.budget ? "lately " : "",
                  cli_duration(dials.window).text, cli_duration(dials.every).text);
    else
        print_row("Mode", "%s%s", mode, dials.budget ? "windows as the budget allows" : "full");
    print_row("Duration", "%s, ending: %s", cli_duration(duration).text,
              catalog->has_ending ? catalog->ending.reason : "unknown");
    print_row("Windows", "%" PRIu64 ", lasting %s (%.1f%% of the time)",
              trace_count_windows(info->trace, info->totals),
              cli_duration(catalog->window_time).text, percent_of(catalog->window_time, duration));
    if (dials.burst)
        print_row("Bursts", "%" PRIu64 ", recording %" PRIu64 " intervals and skipping %" PRIu64,
                  info->totals->bursts, dials.burst, dials.skip);
    if (catalog->pauses.count)
        print_row("Pauses", "half within %s, 99%% within %s, at most %s",
                  cli_duration(catalog->pauses.median).text, cli_duration(catalog->pauses.p99).text,
                  cli_duration(catalog->max_pause).text);
    else
        print_row("Pauses", "at most %s", cli_duration(catalog->max_pause).text);
}

static void print_cost(const struct info *info)
{
    const struct catalog *catalog = info->catalog;
    const struct trace_cost *cost = &catalog->cost;
    uint64_t budget = latest_dials(catalog).budget;
    if (catalog->has_ending || catalog->has_cost)
        print_row("Recorder", "%s of CPU time", cli_duration(recorder_cpu(catalog)).text);
    if (budget)
        print_row("Budget", "%g%%", 100 * budget_share(budget));
    if (cost->target_cpu)
        print_row("Cost",
                  "%.2f%% of the target's %s of CPU time: %s in perch, about %s in the target",
                  100 * cost_share(cost), cli_duration(cost->target_cpu).text,
                  cli_duration(cost->recorder_cpu).text, cli_duration(cost->in_target).text);
}

static void print_convergence(const struct info *info)
{
    double overlap = info->profile->overlap;
    if (isnan(overlap))
        print_row("Converged", "unknown: too few windows or bursts with branches to compare");
    else if (overlap < 1)
        print_row("Converged", "about %.1f%% overlap with a full trace",
                  floor(1000 * overlap) / 10);
    else
        print_row("Converged", "100%%");
}

static void print_branches(const struct info *info)
{
    const struct profile *profile = info->profile;
    print_row("Branches", "%" PRIu64 ", at %.2f bits each", profile->branches,
              bits_per_branch(info));
    for (enum transfer i = 0; profile->branches && i < TRANSFERS; i++)
        print_row("", "%5.1f%%  %s", percent_of(profile->by_transfer[i], profile->branches),
                  transfer_name(i));
}

static void print_omissions(const struct info *info)
{
    if (!info->losses.count)
        print_row("Lost", "nothing");
    vec_each (reason, &info->losses)
        print_row(reason == info->losses.items ? "Lost" : "", "%" PRIu64 " x %s", reason->count,
                  reason->name);

    const struct reasons *gaps = &info->catalog->gaps;
    if (!gaps->all.count && !info->catalog->sum.recordings)
        print_row("Gaps", "none");
    vec_each (reason, &gaps->all)
        print_row(reason == gaps->all.items ? "Gaps" : "", "%" PRIu64 " x %s, %s in all",
                  reason->count, reason->name, cli_duration(reason->time).text);
}

static int compare_by_count(const void *left, const void *right, void *context)
{
    const uint64_t *counts = context;
    size_t a = *(const size_t *)left;
    size_t b = *(const size_t *)right;
    return counts[a] != counts[b] ? ORDER(counts[b], counts[a]) : ORDER(a, b);
}

/* Lists the busiest of `count` things with their shares of the branches. */
static void print_busiest(const struct info *info, const char *label, uint64_t *branches,
                          size_t count, char *(*describe)(const struct catalog *, size_t))
{
    AUTO(mem_drop) size_t *order = mem_zeroed(count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_by_count, branches);

    print_row(label, "%zu", count);
    for (size_t i = 0; i < MIN(count, MAX_ROWS); i++) {
        AUTO(mem_drop) char *description = describe(info->catalog, order[i]);
        print_row("", "%5.1f%%  %s", percent_of(branches[order[i]], info->profile->branches),
                  description);
    }
    if (count > MAX_ROWS)
        print_row("", "and %zu more; --json lists them all", count - MAX_ROWS);
}

static char *describe_thread(const struct catalog *catalog, size_t index)
{
    const struct catalog_thread *thread = catalog->threads.items[index];
    return text_format("%u %s", thread->tid, thread->name);
}

static char *describe_binary(const struct catalog *catalog, size_t index)
{
    const struct binary *binary = catalog->binaries.items[index];
    return text_format("%s%s%.12s", binary->path, *binary->build_id ? "  " : "", binary->build_id);
}

static void print_text(const struct info *info)
{
    print_recording(info);
    if (info->catalog->sum.recordings) {
        print_row("Sum of", "%" PRIu64 " recording%s, within %s", info->catalog->sum.recordings,
                  plural(info->catalog->sum.recordings),
                  cli_duration(trace_duration(info->trace, info->totals)).text);
    } else {
        print_timing(info);
        print_cost(info);
        print_convergence(info);
    }
    if (info->profile->scale != 1)
        print_row("Sample", "about 1 branch in %.3g", info->profile->scale);
    if (most_versions(info->catalog) > 1)
        print_row("Code", "up to %" PRIu32 " versions at one address",
                  most_versions(info->catalog));
    print_omissions(info);
    print_branches(info);
    print_busiest(info, "Threads", info->profile->by_thread, info->catalog->threads.count,
                  describe_thread);
    print_busiest(info, "Modules", info->profile->by_binary, info->catalog->binaries.count,
                  describe_binary);
}

static struct error *describe_trace(const char *path, const struct input_options *options,
                                    bool as_json)
{
    AUTO(input_close) struct input input = {0};
    TRY(input_open(path, options, DETAIL_COUNTS, &input));
    input_count(&input);
    AUTO(info_drop) struct info info = info_of(&input);
    if (as_json)
        json_print(json_of_info(&input));
    else
        print_text(&info);
    return cli_flush_output();
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        FILTER_OPTIONS,
        FLEET_OPTIONS,
        {0},
    };
    AUTO(input_options_free) struct input_options input = {0};
    struct error *error = NULL;
    bool as_json = false;
    for (int option; !error && (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h')
            return cli_help(&info_command);
        if (option == 'j')
            as_json = true;
        else
            error = input_take_option(option, argv, &input);
    }
    const char *path = NULL;
    if (!error)
        error = input_path(argc, argv, &input, &path);
    return error ? cli_misuse(&info_command, error)
                 : cli_finish(describe_trace(path, &input, as_json));
}

const struct command info_command = {
    .name = "info",
    .summary = "Say what a trace holds, and what it does not",
    .help = help,
    .run = run,
};
