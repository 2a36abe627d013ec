#include "agent/agent.h"

#include "agent/courier.h"
#include "agent/shelf.h"
#include "control/forecast.h"
#include "control/governor.h"
#include "fleet/clickhouse.h"
#include "trace/reader.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK SECOND
#define LOOK_AGAIN (5 * SECOND) /* for more processes of a service that is being recorded */
#define LONGEST_DELAY (60 * SECOND)
#define LAST_DELIVERY (10 * SECOND)

/* When to try something, which is ever later while it fails. */
struct backoff {
    uint64_t due;
    uint64_t delay;
};

struct watch {
    const struct service *service;
    pid_t recorder; /* or 0 */
    char *part;
    bool is_ending;
    bool is_absent;
    struct backoff start;
    uint64_t next_look;
    struct map known;     /* the processes at the start of the recording, refused ones too */
    struct map newcomers; /* at the latest look */
};

struct agent {
    const struct agent_settings *settings;
    struct shelf shelf;
    VEC(struct watch) watches;
    pid_t courier; /* or 0 */
    struct backoff delivery;
    bool has_mail;
    bool is_full;
    bool wants_pruning;
    sigset_t signals;
    sigset_t original_mask;
};

static void back_off(struct backoff *backoff, bool has_failed)
{
    backoff->delay = has_failed ? MIN(MAX(2 * backoff->delay, TICK), LONGEST_DELAY) : 0;
    backoff->due = clock_now() + backoff->delay;
}

/* As fork, with a child that gets the signal when the agent dies. */
static pid_t start_child(const struct agent *agent, int signal)
{
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid < 0)
        agent->settings->voice.complain(
            advise(fail_errno("cannot start a process"), "the agent tries again"));
    if (pid)
        return pid;
    prctl(PR_SET_PDEATHSIG, (long)signal);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    sigprocmask(SIG_SETMASK, &agent->original_mask, NULL);
    return 0;
}

static _Noreturn void become_recorder(const struct agent_settings *settings, char *part,
                                      const tid_list *pids)
{
    VEC(char *) words = {0};
    char *const fixed[] = {
        "perch",
        settings->adapts ? "adapt" : "record",
        "--quiet",
        "--children",
        "--output",
        part,
        text_format("--duration=%" PRIu64 "us", settings->period / MICROSECOND),
        text_format("--budget=%.4f%%", 100.0 * (double)settings->budget / WHOLE_BUDGET)};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        vec_push(&words, fixed[i]);
    if (settings->only_edges)
        vec_push(&words, "--edges");
    vec_each (pid, pids)
        vec_push(&words, text_format("--pid=%d", *pid));
    vec_push(&words, NULL);
    execv("/proc/self/exe", words.items);
    _exit(settings->voice.complain(fail_errno("cannot run perch record")));
}

/* One process that will not do must not keep the others from being recorded. */
static void keep_attachable(const struct agent *agent, tid_list *pids)
{
    for (size_t i = pids->count; i--;) {
        AUTO(process_close) struct process process = NO_PROCESS;
        unsigned caveats = 0;
        struct error *error = process_open(pids->items[i], &process);
        if (!error)
            error = forecast(&process, &caveats);
        if (error) {
            agent->settings->voice.complain(error);
            vec_remove(pids, i);
        }
    }
}

static void start_recording(struct agent *agent, struct watch *watch)
{
    const struct agent_settings *settings = agent->settings;
    AUTO(tid_list_free) tid_list pids = {0};
    service_find(watch->service, &pids);
    if (!pids.count && !watch->is_absent)
        settings->voice.note("%s: waiting for a process of %s", watch->service->name,
                             watch->service->path);
    watch->is_absent = !pids.count;
    if (watch->is_absent)
        return;

    map_clear(&watch->known);
    map_clear(&watch->newcomers);
    vec_each (pid, &pids)
        map_set(&watch->known, (uint64_t)*pid, true);
    keep_attachable(agent, &pids);
    AUTO(mem_drop) char *part = shelf_new_part(&agent->shelf, watch->service->name);
    pid_t recorder = pids.count ? start_child(agent, SIGINT) : -1;
    if (!recorder)
        become_recorder(settings, part, &pids);
    if (recorder < 0) {
        back_off(&watch->start, true);
        return;
    }
    settings->voice.note("%s: recording pid %d%s", watch->service->name, pids.items[0],
                         pids.count > 1 ? " and others" : "");
    watch->recorder = recorder;
    watch->part = TAKE(part);
    watch->is_ending = false;
    watch->next_look = clock_now() + LOOK_AGAIN;
}

static void end_recording(struct watch *watch)
{
    if (watch->recorder && !watch->is_ending)
        kill(watch->recorder, SIGINT);
    watch->is_ending = true;
}

/* One that comes and goes between two looks is not worth a new recording. */
static bool has_newcomer(struct watch *watch)
{
    AUTO(tid_list_free) tid_list pids = {0};
    AUTO(map_free) struct map before = watch->newcomers;
    bool has_stayed = false;
    watch->newcomers = (struct map){0};
    watch->next_look = clock_now() + LOOK_AGAIN;
    service_find(watch->service, &pids);
    vec_each (pid, &pids) {
        has_stayed |= map_get(&before, (uint64_t)*pid) != 0;
        if (!map_get(&watch->known, (uint64_t)*pid))
            map_set(&watch->newcomers, (uint64_t)*pid, true);
    }
    return has_stayed;
}

/* How long the service must be left alone to earn what a recording has cost beyond its budget.
 * Starting is dear, so that happens when a service keeps restarting. */
static uint64_t time_owed(const struct catalog *catalog, uint64_t budget)
{
    const struct trace_cost *cost = &catalog->cost;
    double time = (double)MAX(catalog->last_time - catalog->recording.time, 1U);
    double income =
        (double)budget / WHOLE_BUDGET * MAX((double)cost->target_cpu / time, LEAST_LOAD);
    return (uint64_t)MAX((double)(cost->recorder_cpu + cost->in_target) / income - time, 0.0);
}

/* Returns the time owed. */
static uint64_t shelve(struct agent *agent, const char *part)
{
    AUTO(trace_drop) struct trace *trace = NULL;
    AUTO(error_drop) struct error *error = trace_open(part, DETAIL_COUNTS, &trace);
    bool is_empty = error ? !error->number || access(part, F_OK) : !trace->bulk;
    if (is_empty)
        unlink(part);
    else
        agent->settings->voice.complain(shelf_keep(&agent->shelf, part));
    agent->has_mail |= !is_empty;
    agent->wants_pruning = true;
    return trace ? time_owed(&trace->catalog, agent->settings->budget) : 0;
}

static void finish_recording(struct agent *agent, struct watch *watch, int status)
{
    AUTO(mem_drop) char *part = TAKE(watch->part);
    uint64_t owed = shelve(agent, part);
    watch->recorder = 0;
    back_off(&watch->start, status != 0 && !watch->is_ending);
    watch->start.due += owed;
    if (owed >= 2 * TICK)
        agent->settings->voice.note("%s: pausing for %" PRIu64 " s, to keep to the budget",
                                    watch->service->name, owed / SECOND);
}

static void reap(struct agent *agent)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        vec_each (watch, &agent->watches)
            if (watch->recorder == pid)
                finish_recording(agent, watch, status);
        if (pid != agent->courier)
            continue;
        agent->courier = 0;
        agent->has_mail |= status != 0;
        agent->wants_pruning = true;
        back_off(&agent->delivery, status != 0);
    }
}

static void start_courier(struct agent *agent)
{
    const struct agent_settings *settings = agent->settings;
    pid_t courier = start_child(agent, SIGKILL);
    if (!courier) {
        struct error *error = courier_deliver(settings, agent->shelf.spool);
        if (error)
            error =
                advise(error, "recordings wait in %s until they can be sent", agent->shelf.spool);
        _exit(settings->voice.complain(error));
    }
    agent->courier = MAX(courier, 0);
    agent->has_mail = courier < 0;
}

/* A quarter of the bound is kept free for the recordings under way. */
static uint64_t room_for_parts(const struct agent *agent)
{
    return agent->settings->most_bytes / 4;
}

static void prune(struct agent *agent)
{
    uint64_t most = agent->settings->most_bytes - room_for_parts(agent);
    bool is_full = shelf_prune(&agent->shelf, most) > most;
    if (is_full && !agent->is_full)
        agent->settings->voice.note("what waits to be sent fills --max-disk, so nothing more is "
                                    "recorded until it has gone");
    agent->is_full = is_full;
    agent->wants_pruning = false;
}

/* Names come last, and take room too. */
static bool has_outgrown(const struct agent *agent, const struct watch *watch)
{
    struct stat status;
    return !stat(watch->part, &status) &&
           (uint64_t)status.st_size > room_for_parts(agent) / 2 / agent->watches.count;
}

static void advance(struct agent *agent)
{
    uint64_t now = clock_now();
    if (agent->wants_pruning || agent->is_full)
        prune(agent);
    vec_each (watch, &agent->watches) {
        if (!watch->recorder && !agent->is_full && now >= watch->start.due)
            start_recording(agent, watch);
        else if (watch->recorder &&
                 (has_outgrown(agent, watch) || (now >= watch->next_look && has_newcomer(watch))))
            end_recording(watch);
    }
    if (agent->settings->clickhouse && agent->has_mail && !agent->courier &&
        now >= agent->delivery.due)
        start_courier(agent);
}

/* Returns false if the agent is told to end. */
static bool wait_a_while(struct agent *agent)
{
    struct timespec timeout = clock_timespec(TICK);
    int signal = sigtimedwait(&agent->signals, NULL, &timeout);
    reap(agent);
    return signal < 0 || signal == SIGCHLD;
}

static void wind_up(struct agent *agent)
{
    vec_each (watch, &agent->watches)
        end_recording(watch);
    vec_each (watch, &agent->watches)
        while (watch->recorder)
            wait_a_while(agent);

    uint64_t deadline = clock_now() + LAST_DELIVERY;
    for (bool has_tried = !agent->settings->clickhouse; clock_now() < deadline;) {
        if (!agent->courier && (has_tried || !agent->has_mail))
            break;
        if (!agent->courier) {
            start_courier(agent);
            has_tried = true;
        }
        if (!wait_a_while(agent))
            break;
    }
    if (agent->courier && !kill(agent->courier, SIGKILL))
        waitpid(agent->courier, NULL, 0);
    prune(agent);
}

static void recover(struct agent *agent)
{
    AUTO(shelf_list_free) struct shelf_list kept = shelf_list(agent->shelf.folder);
    AUTO(shelf_list_free) struct shelf_list spooled = shelf_list(agent->shelf.spool);
    agent->has_mail = spooled.count;
    if (spooled.count && !agent->settings->clickhouse)
        agent->settings->voice.note(
            "%s has traces that were never sent; give --clickhouse, or remove them",
            agent->shelf.spool);
    vec_each (item, &kept)
        if (item->is_part)
            shelve(agent, item->path);
}

static void agent_drop(struct agent *agent)
{
    vec_each (watch, &agent->watches) {
        map_free(&watch->known);
        map_free(&watch->newcomers);
    }
    vec_free(&agent->watches);
    shelf_close(&agent->shelf);
}

struct error *agent_run(const struct agent_settings *settings)
{
    static const int signals[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP};
    AUTO(agent_drop)
    struct agent agent = {.settings = settings, .shelf.lock = -1, .wants_pruning = true};
    AUTO(clickhouse_drop) struct clickhouse *server = NULL;
    if (settings->clickhouse)
        TRY(clickhouse_open(settings->clickhouse, &server)); /* only to check the URL */
    TRY(shelf_open(settings->folder, settings->clickhouse, &agent.shelf));

    sigemptyset(&agent.signals);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&agent.signals, signals[i]);
    sigprocmask(SIG_BLOCK, &agent.signals, &agent.original_mask);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    vec_each (service, &settings->services)
        vec_push(&agent.watches, (struct watch){.service = service});

    recover(&agent);
    do
        advance(&agent);
    while (wait_a_while(&agent));
    wind_up(&agent);
    return NULL;
}
