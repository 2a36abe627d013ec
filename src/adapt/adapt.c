#include "adapt/adapt.h"

#include "adapt/escalation.h"
#include "adapt/latency.h"
#include "adapt/surge.h"
#include "base/thread.h"
#include "control/preflight.h"
#include "control/settings.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_TICK (50 * MILLISECOND) /* which only shows which threads are active */

enum {
    FLUSH_PERIOD = 8 /* ticks */
};

struct adapt {
    const struct adapt_settings *settings;
    struct census census;
    struct latency latency;

    struct journal *journal;
    struct judge *judge;
    const struct adapt_voice *voice;
    struct sites sites;
    struct sampling *sampling;
    struct escalation escalation;
    struct purse purse;
    struct surge surge;
    struct trace_cost cost;
    sigset_t signals;
    unsigned short seed[3];
    uint64_t start;
    size_t notes_told;
    bool has_told_of_episode;
};

static struct error *check_folder(const char *folder)
{
    struct stat status;
    if (folder && (stat(folder, &status) || !S_ISDIR(status.st_mode) || access(folder, W_OK)))
        return advise(fail("cannot write traces to the folder %s", folder), "make it first");
    return NULL;
}

struct error *adapt_open(const struct adapt_settings *settings, const tid_list *pids,
                         struct adapt **out)
{
    AUTO(adapt_drop) struct adapt *adapt = NEW(struct adapt);
    adapt->settings = settings;
    adapt->census = census_begin(settings->children);
    adapt->latency =
        (struct latency){.path = settings->latency_path, .command = settings->latency_command};
    TRY(latency_check(&adapt->latency));
    TRY(check_folder(settings->branch_folder));

    process_self_raise_descriptor_limit(); /* a thread takes up to three */
    vec_each (pid, pids) {
        AUTO(process_close) struct process process = NO_PROCESS;
        TRY(process_open(*pid, &process));
        TRY(preflight(&process));
        census_add(&adapt->census, process);
        process = NO_PROCESS;
    }
    census_update(&adapt->census, (uint64_t[GAUGES]){0}); /* which finds the children */
    *out = TAKE(adapt);
    return NULL;
}

void adapt_drop(struct adapt **adapt)
{
    if (!*adapt)
        return;
    sampling_drop(&(*adapt)->sampling);
    sites_free(&(*adapt)->sites);
    latency_close(&(*adapt)->latency);
    census_free(&(*adapt)->census);
    free(TAKE(*adapt));
}

/* Returns false if it is told to end. */
static bool sleep_until(const struct adapt *adapt, uint64_t time)
{
    for (;;) {
        struct timespec timeout = clock_timespec(time - MIN(time, clock_now()));
        if (sigtimedwait(&adapt->signals, NULL, &timeout) >= 0)
            return false;
        if (errno != EINTR)
            return true;
    }
}

static bool sees_surge(struct adapt *adapt)
{
    return !judge_episode(adapt->judge)->count &&
           surge_look(&adapt->surge, &adapt->census, adapt->purse.load);
}

/* A surge ends it early, if stacks could follow. */
static bool spend_tick_blind(struct adapt *adapt, const struct journal_tick *tick, uint64_t end)
{
    uint64_t period = purse_is_tight(&adapt->purse) ? 2 * GLANCE_PERIOD : GLANCE_PERIOD;
    while (tick->attention == ATTENTION_GAUGES && purse_affords_stacks(&adapt->purse, true) &&
           clock_now() + period * 3 / 2 < end) {
        if (!sleep_until(adapt, clock_now() + period))
            return false;
        if (sees_surge(adapt))
            return true;
    }
    return sleep_until(adapt, end);
}

/* Polls come at uneven times, or they might keep step with a timer of the target. */
static bool spend_tick_sampling(struct adapt *adapt, uint64_t end)
{
    double interval = (double)adapt->settings->journal.interval;
    for (uint64_t next = 0; next < end;) {
        next = clock_now() + (uint64_t)(interval * (0.75 + erand48(adapt->seed) / 2));
        if (next + (uint64_t)interval / 2 > end)
            next = end;
        if (!sleep_until(adapt, next))
            return false;
        sampling_poll(adapt->sampling);
        if (next < end && sees_surge(adapt))
            sampling_widen(adapt->sampling);
    }
    return true;
}

static void note_whereabouts(struct adapt *adapt, const struct finding *finding)
{
    struct suspect suspect = finding->assessment.suspect;
    struct whereabouts thread = sampling_whereabouts(adapt->sampling, suspect);
    const struct member *member = census_find(&adapt->census, thread.pid);
    if (!thread.pid || finding_sighting(adapt->journal, finding))
        return;
    AUTO(mem_drop) char *name = member ? process_thread_name(&member->process, thread.tid) : NULL;
    journal_add_sighting(adapt->journal,
                         (struct journal_sighting){suspect.function, adapt->purse.now,
                                                   (uint32_t)thread.pid, (uint32_t)thread.tid,
                                                   name ?: ""});
}

static void tell(struct adapt *adapt)
{
    const finding_list *culprits = judge_episode(adapt->judge);
    vec_each (finding, culprits)
        note_whereabouts(adapt, finding);
    if (culprits->count && !adapt->has_told_of_episode && adapt->voice->alarm)
        adapt->voice->alarm(adapt->journal, culprits->items);
    adapt->has_told_of_episode = culprits->count;
    if (purse_is_empty(&adapt->purse))
        journal_add_note(adapt->journal, "at times the budget allowed for no stacks, and so for no "
                                         "findings; raise --budget");
    if (adapt->census.is_partial)
        journal_add_note(adapt->journal, "some threads or processes are not watched; run perch as "
                                         "root, and raise `ulimit -n`");
    while (adapt->notes_told < adapt->journal->notes.count)
        adapt->voice->note(adapt->journal->notes.items[adapt->notes_told++]);
}

static void account(struct adapt *adapt)
{
    adapt->cost.time = clock_now() - adapt->start;
    adapt->cost.recorder_cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID);
}

static enum attention choose_attention(const struct adapt *adapt)
{
    if (escalation_intrudes(&adapt->escalation))
        return ATTENTION_INTRUSIVE;
    bool is_curious = adapt->surge.is_seen || judge_is_curious(adapt->judge);
    return purse_affords_stacks(&adapt->purse, is_curious) ? ATTENTION_STACKS : ATTENTION_GAUGES;
}

/* Returns false if it is told to end. That tick is dropped, as it may be very short. */
static bool run_tick(struct adapt *adapt, struct journal_tick *tick, uint64_t length)
{
    bool with_stacks = tick->attention == ATTENTION_STACKS;
    sampling_begin(adapt->sampling, with_stacks);
    surge_begin_tick(&adapt->surge, tick->start);
    uint64_t end = MAX(tick->start + length, clock_now() + length / 2);
    if (!(with_stacks ? spend_tick_sampling(adapt, end) : spend_tick_blind(adapt, tick, end)))
        return false;
    census_update(&adapt->census, tick->gauges);
    tick->gauges[GAUGE_LATENCY] = latency_read(&adapt->latency);
    tick->length = clock_now() - tick->start;
    adapt->cost.in_target += sampling_end(adapt->sampling, tick);
    adapt->cost.target_cpu += tick->gauges[GAUGE_CPU];
    account(adapt);
    purse_settle(&adapt->purse, tick, adapt->cost.recorder_cpu + adapt->cost.in_target);
    return true;
}

/* Returns the reason for the end. */
static const char *watch(struct adapt *adapt)
{
    struct journal_tick tick = {.start = clock_now()};
    if (!run_tick(adapt, &tick, FIRST_TICK))
        return "interrupted";
    for (uint64_t ticks = 1; !trace_writer_failed(adapt->journal->writer); ticks++) {
        if (!adapt->census.members.count)
            return "target_exited";
        if (adapt->purse.now + TICK_LENGTH / 2 > adapt->purse.end)
            return "duration";
        tick = (struct journal_tick){adapt->purse.now, .attention = choose_attention(adapt)};
        if (!run_tick(adapt, &tick, TICK_LENGTH))
            return "interrupted";
        journal_write_tick(adapt->journal, &tick);
        judge_tick(adapt->judge, &tick);
        vec_free(&tick.samples);
        adapt->cost.in_target +=
            escalation_step(&adapt->escalation, judge_episode(adapt->judge), &adapt->purse);
        tell(adapt);
        if (ticks % FLUSH_PERIOD)
            continue;
        trace_write_cost(adapt->journal->writer, &adapt->cost);
        trace_writer_flush(adapt->journal->writer);
    }
    return "error";
}

static void write_processes(const struct adapt *adapt)
{
    uint32_t id = 0;
    vec_each (member, &adapt->census.members) {
        AUTO(mem_drop) char *command = process_command(&member->process);
        trace_write_process(adapt->journal->writer,
                            &(struct trace_process){++id, (uint32_t)member->process.pid,
                                                    adapt->start, .command = command ?: ""});
    }
}

struct adapt_totals adapt_run(struct adapt *adapt, struct journal *journal, struct judge *judge,
                              const struct adapt_voice *voice)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    const struct adapt_settings *settings = adapt->settings;
    sigemptyset(&adapt->signals);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&adapt->signals, signals[i]);
    sigprocmask(SIG_BLOCK, &adapt->signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    thread_hurry(true);
    process_self_offer_as_victim();

    adapt->journal = adapt->sites.journal = journal;
    adapt->judge = judge;
    adapt->voice = voice;
    adapt->start = clock_now();
    adapt->cost.budget = settings->budget;
    adapt->sampling = sampling_new(&adapt->census, &adapt->sites);
    adapt->escalation = (struct escalation){journal,
                                            &adapt->census,
                                            &adapt->sites,
                                            adapt->sampling,
                                            .folder = settings->branch_folder,
                                            .never_intrudes = settings->never_intrudes};
    adapt->purse = (struct purse){
        .budget = (double)settings->budget / WHOLE_BUDGET,
        .end = settings->duration == NEVER ? NEVER : adapt->start + settings->duration,
    };
    journal_begin(journal, &settings->journal);
    write_processes(adapt);
    trace_writer_flush(journal->writer);

    const char *reason = watch(adapt);
    adapt->cost.in_target += escalation_end(&adapt->escalation);
    account(adapt);
    trace_write_cost(journal->writer, &adapt->cost);
    return (struct adapt_totals){
        adapt->cost,
        {.time = clock_now(), .recorder_cpu = adapt->cost.recorder_cpu, .reason = reason},
    };
}
