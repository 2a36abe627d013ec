#include "adapt/closeup.h"

#include "adapt/launch.h"
#include "base/file.h"
#include "profile/hot.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define DURATION "--duration=400ms"

enum {
    MOST_CALLS = 200,
    NAMED_CALLEES = 3,
};

/* It ends after so many calls, which bounds what a busy function can cost. */
#define SCRIPT                                                                      \
    "uprobe:\"%1$s\":\"%2$s\" { @depth[tid]++; @start[tid, @depth[tid]] = nsecs; }" \
    "uretprobe:\"%1$s\":\"%2$s\" /@depth[tid]/ {"                                   \
    "  printf(\"call %%lu %%lu %%lu\\n\", tid, @start[tid, @depth[tid]], nsecs);"   \
    "  @depth[tid]--; @calls++; if (@calls >= %3$d) { exit(); } }"                  \
    "END { clear(@depth); clear(@start); clear(@calls); }"

static bool is_plain(const char *text)
{
    return strspn(text, LETTERS) && !text[strspn(text, LETTERS ".+-")];
}

bool closeup_can_name(const struct journal_function *function, const char *symbol)
{
    return symbol && is_plain(symbol) && is_plain(basename(function->module));
}

static void closeup_clear(struct closeup *closeup)
{
    fd_drop(&closeup->output);
    fd_drop(&closeup->errors);
    free(closeup->trace);
    *closeup = (struct closeup){0};
}

bool closeup_start(struct closeup *closeup, const struct journal *journal,
                   const struct closeup_request *request)
{
    *closeup = (struct closeup){
        .target = request->pid,
        .look = {request->kind, request->function, .time.start = clock_now()},
        .output = memfd_create("output", MFD_CLOEXEC),
        .errors = memfd_create("errors", MFD_CLOEXEC),
    };
    if (request->folder && request->kind == LOOK_BRANCHES)
        closeup->trace = text_format("%s/branches-%d-%zu.trace", request->folder, getpid(),
                                     journal->looks.count);

    const char *module = basename(journal_function(journal, request->function)->module);
    AUTO(mem_drop) char *script = text_format(SCRIPT, module, request->symbol, MOST_CALLS);
    AUTO(mem_drop) char *pid = text_format("--pid=%d", request->pid);
    const char *probe[] = {"perch",  "probe", "--quiet", "--cold", pid,
                           DURATION, "-e",    script,    NULL};
    const char *record[] = {
        "perch",
        "record",
        "--quiet",
        pid,
        DURATION,
        "--window=5ms",
        "--every=100ms",
        "--in",
        request->symbol,
        "--output",
        closeup->trace ?: "/dev/stdout",
        NULL,
    };
    if (closeup->output >= 0 && closeup->errors >= 0)
        closeup->child =
            launch_aside("/proc/self/exe", request->kind == LOOK_PROBES ? probe : record,
                         closeup->output, closeup->errors);
    if (!closeup->child)
        closeup_clear(closeup);
    return closeup->child;
}

static char *text_in(int fd)
{
    lseek(fd, 0, SEEK_SET);
    return file_read_text(fd, NULL) ?: text_copy("");
}

static int compare_times(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static char *sum_up_calls(struct closeup *closeup, struct journal *journal)
{
    AUTO(mem_drop) char *text = text_in(closeup->output);
    VEC(uint64_t) times = {0};
    struct journal_event event = {LOOK_PROBES, .pid = (uint32_t)closeup->target,
                                  .name = journal_function(journal, closeup->look.suspect)->name,
                                  .details = ""};
    for (char *next = text; (next = strstr(next, "call "));) {
        event.tid = (uint32_t)strtoul(next + strlen("call "), &next, 10);
        event.time.start = strtoull(next, &next, 10);
        event.time.end = strtoull(next, &next, 10);
        if (event.time.start < closeup->look.time.start || event.time.end < event.time.start ||
            event.time.end > closeup->look.time.end)
            continue;
        journal_write_event(journal, &event);
        vec_push(&times, range_size(event.time));
    }
    closeup->look.events = times.count;
    if (!times.count)
        return text_copy("no call both began and ended");
    vec_sort(&times, compare_times);
    uint64_t median = times.items[times.count / 2];
    char *outcome = text_format("%zu calls took %.3g ms at the median, and at most %.3g ms",
                                times.count, (double)median / (double)MILLISECOND,
                                (double)*vec_last(&times) / (double)MILLISECOND);
    vec_free(&times);
    return outcome;
}

static char *sum_up_branches(struct closeup *closeup, uint64_t *toll)
{
    AUTO(mem_drop) char *own_path = text_format("/proc/self/fd/%d", closeup->output);
    AUTO(trace_drop) struct trace *trace = NULL;
    AUTO(error_drop)
    struct error *error = trace_open(closeup->trace ?: own_path, DETAIL_NAMES, &trace);
    if (error)
        return text_copy(error->message);
    *toll = trace->catalog.cost.in_target;
    AUTO(profile_drop) struct profile *profile = profile_count(trace);
    AUTO(hot_drop) struct hot hot = hot_rank(profile, NAMED_CALLEES);
    closeup->look.events = profile->branches;
    if (!profile->branches)
        return text_copy("no call began in a window");

    char *outcome = NULL;
    size_t size;
    FILE *out = open_memstream(&outcome, &size);
    fprintf(out, "%" PRIu64 " branches beneath it", profile->branches);
    vec_each (function, &hot.functions) {
        AUTO(mem_drop) char *name = function_name(function->key, NAME_BRIEF);
        fprintf(out, ", %.0f%% in %s", 100 * (double)function->branches / (double)profile->branches,
                name);
    }
    if (closeup->trace)
        fprintf(out, "; kept in %s", closeup->trace);
    fclose(out);
    return outcome;
}

static char *complaint_of(const struct closeup *closeup)
{
    AUTO(mem_drop) char *text = text_in(closeup->errors);
    return text_format("failed: %.*s", (int)strcspn(text, "\n"), text);
}

static uint64_t nanoseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * MICROSECOND;
}

uint64_t closeup_finish(struct closeup *closeup, struct journal *journal, bool must_end)
{
    int status = 0;
    struct rusage usage = {0};
    if (closeup->child && must_end)
        kill(closeup->child, SIGINT);
    if (!closeup->child || !wait4(closeup->child, &status, must_end ? 0 : WNOHANG, &usage))
        return 0;

    /* Probes do not say what the target has lost. It waits for about as long as perch works. */
    uint64_t cpu = nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
    uint64_t toll = cpu / 2;
    closeup->look.time.end = clock_now();
    AUTO(mem_drop)
    char *outcome = status                              ? complaint_of(closeup)
                    : closeup->look.kind == LOOK_PROBES ? sum_up_calls(closeup, journal)
                                                        : sum_up_branches(closeup, &toll);
    uint64_t cost = closeup->look.cost = MAX(cpu + toll, 1U);
    closeup->look.outcome = outcome;
    journal_add_look(journal, closeup->look);
    closeup_clear(closeup);
    return cost;
}
