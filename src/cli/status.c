#include "cli/status.h"

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "control/governor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static char *describe(const struct progress *progress, enum tool tool)
{
    uint64_t windows = progress->windows;
    uint64_t threads = progress->threads;
    AUTO(mem_drop)
    char *processes = progress->processes > 1
                          ? text_format("%" PRIu64 " processes, ", progress->processes)
                          : NULL;
    uint64_t gaps = progress->gaps;
    if (tool == TOOL_NONE)
        return text_format("%s%" PRIu64 " thread%s, %" PRIu64 " gap%s", processes ? processes : "",
                           threads, plural(threads), gaps, plural(gaps));
    return text_format("%" PRIu64 " window%s, %s%" PRIu64 " thread%s, %s steps, %s", windows,
                       plural(windows), processes ? processes : "", threads, plural(threads),
                       cli_count(progress->steps).text, cli_size(progress->file_bytes).text);
}

/* A share of next to nothing would say nothing. */
static bool is_nearly_idle(struct cost cost)
{
    return (double)cost.target_cpu < LEAST_LOAD * (double)cost.time;
}

static struct cli_quantity cost_share(struct cost cost)
{
    struct cli_quantity share;
    double whole = (double)MAX(is_nearly_idle(cost) ? cost.time : cost.target_cpu, 1);
    double percent = 100 * (double)(cost.own_cpu + cost.in_target) / whole;
    (void)snprintf(share.text, sizeof share.text, "%.*f%%%s", (percent < 10) + (percent < 1),
                   percent, is_nearly_idle(cost) ? " of one CPU" : "");
    return share;
}

char *status_describe_cost(struct cost cost)
{
    return text_format("%s%s: %s in perch, and about %s in the target", cost_share(cost).text,
                       is_nearly_idle(cost) ? "" : " of the target's CPU time",
                       cli_duration(cost.own_cpu).text, cli_duration(cost.in_target).text);
}

static void tell_cost(const struct progress *progress)
{
    struct cost cost = progress_cost(progress);
    AUTO(mem_drop) char *text = status_describe_cost(cost);
    double budget = (double)dials_load(&progress->dials).budget / WHOLE_BUDGET;
    double allowed = budget * MAX((double)cost.target_cpu, LEAST_LOAD * (double)cost.time);
    fprintf(stderr, "  cost %s\n", text);
    if (budget > 0 && (double)(cost.own_cpu + cost.in_target) > allowed && cost.time < FIRST_TERM)
        fputs("  that is over the budget: starting takes about a minute to pay off\n", stderr);
}

void status_clear(struct status_line *line)
{
    if (line->is_shown)
        fputs("\r\033[K", stderr);
    line->is_shown = false;
}

static int terminal_width(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) || !size.ws_col ? 80 : size.ws_col;
}

void status_update(struct status_line *line, const struct progress *progress)
{
    static const char *const stages[] = {
        [STAGE_STARTING] = "attaching",
        [STAGE_RECORDING] = "recording",
        [STAGE_DETACHING] = "detaching",
        [STAGE_FINISHING] = "finishing",
    };
    int awaited = progress->awaited_thread;
    if (awaited && !line->has_told_of_wait && progress->awaited_for > SECOND) {
        status_clear(line);
        cli_warn("waiting for thread %d to finish a blocked transfer; Ctrl-C leaves it", awaited);
        line->has_told_of_wait = true;
    }
    if (!line->is_live)
        return;

    AUTO(mem_drop) char *totals = describe(progress, line->tool);
    struct cost cost = progress_cost(progress);
    bool has_cost = line->tool != TOOL_NONE && progress->windows;
    bool only_runs = line->tool == TOOL_NONE && progress->stage == STAGE_RECORDING;
    AUTO(mem_drop)
    char *text = text_format("%s %.1f s: %s%s%s (Ctrl-C ends)",
                             only_runs ? "running" : stages[progress->stage],
                             (double)progress->elapsed / (double)SECOND, totals,
                             has_cost ? ", cost " : "", has_cost ? cost_share(cost).text : "");
    fprintf(stderr, "\r%.*s\033[K", terminal_width() - 1, text);
    line->is_shown = true;
}

void status_tell_notices(const struct progress *progress)
{
    for (size_t i = 0; i < MIN(progress->notice_count, MAX_NOTICES); i++)
        cli_warn("%s", progress->notices[i]);
    if (progress->notice_count > MAX_NOTICES)
        cli_warn("and %" PRIu64 " more such warnings", progress->notice_count - MAX_NOTICES);
}

/* The path as one word of a shell command. */
static char *quoted(const char *path)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-";
    AUTO(mem_drop) char *printable = text_printable(path);
    if (!printable[strspn(printable, plain)])
        return text_format("%s%s", path[0] == '-' ? "./" : "", printable);

    char *word = mem_zeroed(4 * strlen(printable) + 3, 1);
    char *end = stpcpy(word, "'");
    for (const char *c = printable; *c; c++)
        end = *c == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, c, 1);
    *end = '\'';
    return word;
}

/* Of the functions of --in. */
static void tell_calls(const struct progress *progress, uint64_t slower_than)
{
    if (!slower_than) {
        fprintf(stderr, "  calls recorded: %" PRIu64 "\n", progress->calls);
        return;
    }
    fprintf(stderr, "  calls kept: %" PRIu64 " of %" PRIu64 "; the slowest took %s\n",
            progress->calls_kept, progress->calls, cli_duration(progress->longest_call).text);
    if (progress->calls_kept)
        fputs("  `perch report --latency` shows where their time went\n", stderr);
}

void status_summarise(const struct progress *progress, const struct settings *settings,
                      const char *path)
{
    bool is_default_path = !strcmp(path, DEFAULT_PATH);
    AUTO(mem_drop) char *totals = describe(progress, settings->tool);
    AUTO(mem_drop) char *word = quoted(path);
    const char *space = is_default_path ? "" : " ";
    const char *argument = is_default_path ? "" : word;
    uint64_t gaps = progress->gaps;
    uint64_t losses = progress->losses;

    fprintf(stderr, "perch: recorded %s in %s: %s\n", cli_duration(progress->elapsed).text, word,
            totals);
    tell_cost(progress);
    if (gaps || losses)
        fprintf(stderr, "  %" PRIu64 " gap%s and %" PRIu64 " loss%s; `perch info%s%s` says why\n",
                gaps, plural(gaps), losses, losses == 1 ? "" : "es", space, argument);
    else if (!progress->steps)
        fputs("  the target was idle in every window; record for longer, or under load\n", stderr);
    if (settings->trigger)
        tell_calls(progress, settings->slower_than);
    fprintf(stderr, "  next: perch report%s%s\n", space, argument);
}

void status_summarise_run(const struct progress *progress)
{
    AUTO(mem_drop) char *totals = describe(progress, TOOL_NONE);
    fprintf(stderr, "perch: ran %s %s: %s\n", cli_duration(progress->elapsed).text,
            progress->patchings && !progress->fallbacks ? "natively, with patches" : "in the cache",
            totals);
    if (progress->patchings > 1)
        fprintf(stderr, "  patches were changed %" PRIu64 " times\n", progress->patchings);
    if (progress->hits)
        fprintf(stderr, "  stores that hit translated code: %" PRIu64 "\n", progress->hits);
    if (progress->gaps)
        fputs("  a gap ran natively; `perch record --full` and `perch info` say why\n", stderr);
}
