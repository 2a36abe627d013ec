/* perch run -t optimize: learns the hot code in bursts, has it rebuilt, tries whether that helps,
 * and then only looks now and then whether the program still does the same. */
#include "optimize.h"

#include "../options.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define TICK (20 * MILLISECOND)
#define LONGEST_BURST (200 * MILLISECOND)
#define LONGEST_LEARNING (10 * SECOND)
#define LONGEST_COLLECTING (5 * SECOND)
#define LONGEST_PATIENCE (600 * SECOND)

enum stage {
    STAGE_WAITING, /* for the next burst of learning */
    STAGE_LEARNING,
    STAGE_COLLECTING, /* one long burst, for streams */
    STAGE_BUILDING,
    STAGE_WARMING,
    STAGE_TRYING,
    STAGE_SETTLED,
    STAGE_LOOKING,
};

struct habits {
    uint64_t first_wait;
    uint32_t bursts;
    uint64_t burst;      /* in blocks */
    uint64_t references; /* in which streams are sought */
    uint64_t warming;    /* at a time */
    uint64_t longest_warming;
    uint64_t look_every;
    uint64_t thrift;   /* it rests at least this many times as long as a look has taken */
    uint64_t patience; /* at first, before it learns again; natively ten times that */
};

static const struct habits usual = {
    .first_wait = 300 * MILLISECOND, /* for the program to start */
    .bursts = 40,
    .burst = 25000,
    .references = MOST_REFERENCES,
    .warming = 200 * MILLISECOND,
    .longest_warming = 3 * SECOND,
    .look_every = 200 * MILLISECOND,
    .thrift = 100,
    .patience = 2 * SECOND,
};
static const struct habits restless = {
    .bursts = 2,
    .burst = 8000,
    .references = 400000,
    .warming = TICK,
    .look_every = TICK,
};

static const char *const pass_names[PASSES] = {"layout", "inlining", "dispatch",
                                               "loads",  "tuning",   "prefetch"};

bool is_on[PASSES];
uint64_t deeds[PASSES];

static const struct habits *habits;
static bool is_verbose, wants_json, stays;

static struct {
    enum stage stage;
    uint64_t began_at;
    uint64_t since;
    uint64_t learning_since;
    uint64_t built_at;
    uint64_t own_time; /* of the CPU, at `since`, while it warms */
    uint64_t settled_at;
    uint64_t patience;
    uint64_t rest; /* until the next look */
    bool has_beacons;
    bool is_kept;
    unsigned rounds;
    struct trial trial;
    const char *doubt; /* why the last trial could not tell, or NULL */
} state;

PRINTF_LIKE(1, 2) static void say(const char *format, ...)
{
    char text[512];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(text, sizeof text, format, values);
    va_end(values);
    if (is_verbose)
        (void)fprintf(stderr, "perch: optimize: %.2f s: %s\n",
                      (double)(clock_now() - state.began_at) / SECOND, text);
}

static void enter(enum stage stage, enum perch_pace pace)
{
    state.stage = stage;
    state.since = clock_now();
    perch_set_pace(pace);
}

/* Code that is translated with no plan would only be thrown away. */
static enum perch_pace usual_pace(void)
{
    return state.is_kept ? PERCH_PLANNED : PERCH_NATIVE;
}

static void begin_burst(enum stage stage)
{
    profile_begin_burst();
    enter(stage, PERCH_OBSERVED);
}

static void begin_learning(void)
{
    profile_fade();
    misses_forget();
    state.learning_since = clock_now();
    begin_burst(STAGE_LEARNING);
}

static void rest(uint64_t spent)
{
    state.rest = MAX(habits->look_every * (state.is_kept ? 1 : 10), habits->thrift * spent);
    enter(STAGE_SETTLED, usual_pace());
}

static void settle(bool is_kept, const char *doubt)
{
    beacons_put_out();
    state.is_kept = is_kept;
    state.doubt = doubt;
    state.settled_at = clock_now();
    state.patience = MIN(MAX(2 * state.patience, habits->patience), LONGEST_PATIENCE);
    if (doubt)
        say("cannot tell whether it helps, since %s", doubt);
    else if (state.trial.pairs)
        say("%.3f times the native speed, in %u turns each", trial_speed(&state.trial),
            state.trial.pairs);
    say("runs %s", is_kept ? "from the rebuilt code" : "natively");
    rest(0);
}

static void build(void)
{
    size_t streams = is_on[PASS_PREFETCH] ? prefetch_choose() : 0;
    streams_free(&misses.streams);
    state.has_beacons = !stays && beacons_choose();
    state.rounds++;
    say("has seen %" PRIu64 " blocks run, with %" PRIu64 " misses, and prefetches %zu streams",
        profile.total, misses.count, streams);
    planner_plan_anew();
    enter(STAGE_BUILDING, PERCH_NATIVE);
}

/* Streams take long to find, so only a program that mostly waits for memory is searched. */
static void end_learning_burst(uint64_t now)
{
    bool is_enough =
        profile.fresh >= habits->bursts * habits->burst && profile.bursts >= habits->bursts;
    if (!is_enough && now - state.learning_since < LONGEST_LEARNING) {
        enter(STAGE_WAITING, usual_pace());
    } else if (profile.total < habits->burst) {
        settle(stays, "it hardly runs");
    } else if (is_on[PASS_PREFETCH] && misses.count > profile.fresh / 16) {
        misses_begin_collecting();
        begin_burst(STAGE_COLLECTING);
    } else {
        build();
    }
}

static void end_look(uint64_t now)
{
    bool is_strange = profile.strangeness > 0.15;
    uint64_t patience = state.is_kept ? state.patience : 10 * state.patience;
    uint64_t settled_for = now - state.settled_at;
    /* The same code may also come to run in another way. */
    if (settled_for >= (is_strange ? patience : 30 * patience)) {
        say("learns again%s", is_strange ? ", since other code runs" : "");
        begin_learning();
    } else {
        rest(now - state.since);
        if (is_strange)
            state.rest = MIN(state.rest, patience - settled_for);
    }
}

static void end_burst_if_due(uint64_t now)
{
    bool is_late = now - state.since >= LONGEST_BURST;
    if (state.stage == STAGE_LEARNING && (is_late || profile.in_burst >= habits->burst))
        end_learning_burst(now);
    else if (state.stage == STAGE_LOOKING && (is_late || profile.in_burst >= habits->burst))
        end_look(now);
    else if (state.stage == STAGE_COLLECTING &&
             (misses.count >= habits->references || profile.in_burst >= 800 * habits->burst ||
              now - state.since >= LONGEST_COLLECTING))
        build();
}

static void warm(void)
{
    state.own_time = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    beacons_begin_counting();
    enter(STAGE_WARMING, PERCH_PLANNED);
}

/* Learning takes as long as translating does, which for a large program is seconds. */
static void begin_warming(uint64_t now)
{
    state.patience = MAX(state.patience, habits->thrift * (now - state.learning_since) / 20);
    state.built_at = now;
    warm();
}

static void begin_trial(uint64_t now)
{
    state.trial = (struct trial){0};
    const char *doubt = stays ? NULL : state.has_beacons ? beacons_light() : NO_BEACONS;
    if (stays || doubt) {
        settle(stays, doubt);
        return;
    }
    state.stage = STAGE_TRYING;
    trial_begin(&state.trial, now);
}

/* The code around the plans is translated as it is needed, which a trial must not count. */
static void end_warming_if_quiet(uint64_t now)
{
    uint64_t busy = clock_read(CLOCK_PROCESS_CPUTIME_ID) - state.own_time;
    if (busy < (now - state.since) / 16 || now - state.built_at >= habits->longest_warming)
        begin_trial(now);
    else
        warm();
}

static void go_on_trying(uint64_t now)
{
    enum verdict verdict = trial_advance(&state.trial, now);
    if (verdict != VERDICT_OPEN)
        settle(verdict == VERDICT_HELPS,
               verdict == VERDICT_UNKNOWN ? "its pace has changed" : NULL);
}

static void tick(void *context)
{
    (void)context;
    uint64_t now = clock_now();
    uint64_t elapsed = now - state.since;
    if (state.stage == STAGE_WAITING && state.learning_since)
        begin_burst(STAGE_LEARNING);
    else if (state.stage == STAGE_WAITING && elapsed >= habits->first_wait)
        begin_learning();
    else if (state.stage == STAGE_WAITING)
        perch_set_pace(usual_pace());
    else if (state.stage == STAGE_BUILDING && perch_plans_are_ready())
        begin_warming(now);
    else if (state.stage == STAGE_WARMING && elapsed >= habits->warming)
        end_warming_if_quiet(now);
    else if (state.stage == STAGE_TRYING)
        go_on_trying(now);
    else if (state.stage == STAGE_SETTLED && elapsed >= state.rest)
        begin_burst(STAGE_LOOKING);
    else
        end_burst_if_due(now);
}

static void on_records(const struct perch_batch *batch)
{
    if (state.stage != STAGE_LEARNING && state.stage != STAGE_LOOKING &&
        state.stage != STAGE_COLLECTING)
        return;
    profile_take(batch);
    end_burst_if_due(clock_now());
}

static void print_json(void)
{
    printf("{\"rebuilds\": %u, \"kept\": %s, \"speed\": ", state.rounds,
           state.is_kept ? "true" : "false");
    if (state.trial.pairs)
        printf("%.4f", trial_speed(&state.trial));
    else
        printf("null");
    for (enum pass pass = 0; pass < PASSES; pass++)
        printf("%s\"%s\": %" PRIu64, pass ? ", " : ", \"changes\": {", pass_names[pass],
               deeds[pass]);
    puts("}}");
}

static void summarise(void)
{
    (void)fprintf(stderr, "perch: optimize: ");
    if (!state.settled_at)
        (void)fprintf(stderr, "the run was too short to come to a verdict\n");
    else if (state.doubt)
        (void)fprintf(stderr, "it could not tell whether it helps, since %s%s\n", state.doubt,
                      stays ? "" : "; add `stay` to keep the rebuilt code anyway");
    else if (!state.trial.pairs)
        (void)fprintf(stderr, "the hot code was rebuilt %u time%s\n", state.rounds,
                      state.rounds == 1 ? "" : "s");
    else
        (void)fprintf(stderr, "the rebuilt code had %.2f times the native speed, and was %s\n",
                      trial_speed(&state.trial), state.is_kept ? "kept" : "given up");
}

static void on_event(const struct perch_event *event)
{
    beacons_note_thread(event);
    if (event->kind == PERCH_EVENT_END)
        (wants_json ? print_json : summarise)();
}

void perch_tool_start(void)
{
    for (enum pass pass = 0; pass < PASSES; pass++) {
        AUTO(mem_drop) char *option = text_format("no-%s", pass_names[pass]);
        is_on[pass] = !option_flag(option);
    }
    is_verbose = option_flag("verbose");
    wants_json = option_flag("json");
    habits = option_flag("restless") ? &restless : &usual;
    stays = option_flag("stay") || habits == &restless;
    state.began_at = state.since = clock_now();
    prefetch_start();
    beacons_start();
    perch_on_plan(planner_plan);
    perch_on_block(profile_observe);
    perch_on_records(on_records);
    perch_on_event(on_event);
    perch_every(habits == &restless ? TICK / 4 : TICK, tick, NULL);
}
