/* With no counter of instructions, the program's own progress has to do: how often it passes a few
 * places for each second of CPU time. Natively, the CPU's breakpoints count that, with no signal.
 * In plans, an operation does. The breakpoints are set all the while, so that both pay for them at
 * each context switch, and the cost of their hits is measured and taken off. */
#include "optimize.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_HIT_SHARE 0.1 /* of the time, since the cost of a hit is only roughly known */

enum {
    BEACONS = 3,
    MOST_THREADS = 256,
    SHORTEST_PERIOD = 5000, /* in blocks */
    CANDIDATES_FOR_PERIOD = 6,
    CANDIDATES = 2 * CANDIDATES_FOR_PERIOD,
};

/* Plans count more places than are needed, since some only run because the program is observed. */
static struct candidate {
    const struct spot *spot;
    uint64_t observed;
    perch_counter_id counter;
    uint64_t passes_before; /* it began to warm */
    bool is_beacon;
} candidates[CANDIDATES];

static size_t candidate_count;
static uint64_t counted_since;
static perch_addr beacons[BEACONS];
static size_t beacon_count;
static bool are_data;
static struct map threads; /* a set */
static VEC(int) events;
static double hit_cost;

void beacons_start(void)
{
    for (size_t i = 0; i < CANDIDATES; i++)
        candidates[i].counter = perch_counter(NULL);
}

void beacons_note_thread(const struct perch_event *event)
{
    if (event->kind == PERCH_EVENT_THREAD_START)
        map_set(&threads, (uint64_t)event->tid, true);
    else if (event->kind == PERCH_EVENT_THREAD_END)
        map_remove(&threads, (uint64_t)event->tid);
}

/* The lower the better. */
static double unfitness(const struct spot *spot, double best_period)
{
    double period = (double)profile.total / (double)spot->count;
    double expected = MIN((double)spot->count, (double)profile.bursts);
    return fabs(log(period / best_period)) + 8 * (1 - spot->bursts / expected) +
           (spot->calls != spot->count);
}

static int compare_fitness(const void *a, const void *b, void *best_period)
{
    return ORDER(unfitness(*(const struct spot *const *)a, *(double *)best_period),
                 unfitness(*(const struct spot *const *)b, *(double *)best_period));
}

/* Then more would pass it than its count says. */
static bool is_within_another(const struct spot *spot)
{
    vec_each (other, &profile.spots)
        if ((*other)->count && (*other)->start < spot->start && spot->start < (*other)->end)
            return true;
    return false;
}

static bool is_candidate(const struct spot *spot)
{
    for (size_t i = 0; i < candidate_count; i++)
        if (candidates[i].spot == spot)
            return true;
    return false;
}

static void add_candidates(const struct spot **spots, size_t count, double best_period)
{
    const size_t most_tried = 32;
    size_t limit = candidate_count + CANDIDATES_FOR_PERIOD;
    qsort_r(spots, count, sizeof(const struct spot *), compare_fitness, &best_period);
    for (size_t i = 0; i < MIN(count, most_tried) && candidate_count < limit; i++) {
        if (is_candidate(spots[i]) || is_within_another(spots[i]))
            continue;
        candidates[candidate_count].spot = spots[i];
        candidates[candidate_count++].observed = spots[i]->count;
    }
}

/* A program that has no rare code may still pass some data rarely. */
bool beacons_choose(void)
{
    VEC(const struct spot *) fit = {0};
    vec_each (spot, &profile.spots)
        if ((*spot)->classes && (*spot)->bursts > 1 && (*spot)->count > 2 &&
            profile.total / (*spot)->count >= SHORTEST_PERIOD)
            vec_push(&fit, *spot);
    candidate_count = 0;
    if (fit.count) {
        add_candidates(fit.items, fit.count, 80000);
        add_candidates(fit.items, fit.count, 20000);
    }
    vec_free(&fit);
    return candidate_count || prefetch_landmarks(beacons, BEACONS);
}

void beacons_add(struct perch_insn *insn)
{
    for (size_t i = 0; i < candidate_count; i++)
        if (candidates[i].spot->start == perch_insn_address(insn))
            perch_count(insn, candidates[i].counter, 1);
}

void beacons_begin_counting(void)
{
    counted_since = clock_now();
    for (size_t i = 0; i < candidate_count; i++)
        candidates[i].passes_before = perch_counter_total(candidates[i].counter);
}

static double passes_of(const struct candidate *candidate)
{
    return (double)(perch_counter_total(candidate->counter) - candidate->passes_before);
}

/* Those that plans pass about as often as the profile foretold, and that cost little together.
 * One that costs more is better than none. */
static void pick_beacons(void)
{
    double cpus = (double)MAX(MIN(threads.count, (size_t)sysconf(_SC_NPROCESSORS_ONLN)), 1U);
    double affordable = MOST_HIT_SHARE * cpus * (double)(clock_now() - counted_since) / hit_cost;
    double most_for_each = 0;
    for (size_t i = 0; i < candidate_count; i++)
        most_for_each =
            fmax(most_for_each, passes_of(&candidates[i]) / (double)candidates[i].observed);
    beacon_count = 0;
    for (struct candidate *each = candidates; each < candidates + candidate_count; each++) {
        double passes = passes_of(each);
        each->is_beacon = beacon_count < BEACONS &&
                          passes <= affordable * (beacon_count ? 1 : 2.5) &&
                          8 * passes > most_for_each * (double)each->observed;
        if (!each->is_beacon)
            continue;
        beacons[beacon_count++] = each->spot->start;
        affordable -= passes;
    }
    are_data = !beacon_count;
    if (are_data)
        beacon_count = prefetch_landmarks(beacons, BEACONS);
}

/* x86-64 takes any code for as long as a word, and AArch64 for four bytes. */
static int open_breakpoint(pid_t tid, perch_addr address, bool is_data)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof attributes,
        .bp_type = is_data ? HW_BREAKPOINT_RW : HW_BREAKPOINT_X,
        .bp_addr = address,
        .bp_len = is_data ? HW_BREAKPOINT_LEN_1 : sizeof(long),
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
        .inherit = tid != 0,
        .exclude_kernel = true,
        .exclude_hv = true,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

__attribute__((noinline)) static void pass_by(void)
{
    __asm__ volatile("");
}

static bool measure_hit_cost(void)
{
    const int hits = 100;
    AUTO(fd_drop) int event = open_breakpoint(0, (uintptr_t)pass_by, false);
    hit_cost = (double)SECOND;
    for (int round = 0; round < 4; round++) {
        uint64_t start = clock_now();
        for (int i = 0; i < hits; i++)
            pass_by();
        hit_cost = MIN(hit_cost, (double)(clock_now() - start) / hits);
    }
    uint64_t values[2] = {0};
    return event >= 0 && read(event, values, sizeof values) > 0 && values[0];
}

const char *beacons_light(void)
{
    if (threads.count > MOST_THREADS)
        return "it has too many threads";
    bool are_lit = measure_hit_cost();
    pick_beacons();
    if (are_lit && !beacon_count)
        return NO_BEACONS;
    map_each (thread, &threads) {
        for (size_t i = 0; i < beacon_count && are_lit; i++) {
            int event = open_breakpoint((pid_t)thread->key, beacons[i], are_data);
            are_lit = event >= 0 || errno == ESRCH;
            vec_push(&events, event);
        }
    }
    if (!are_lit)
        beacons_put_out();
    return are_lit ? NULL : "the CPU's breakpoints cannot be had through perf events";
}

void beacons_put_out(void)
{
    vec_each (event, &events)
        fd_drop(event);
    events.count = 0;
}

struct reading beacons_read(void)
{
    struct reading reading = {0, (double)clock_read(CLOCK_PROCESS_CPUTIME_ID)};
    for (size_t i = 0; i < candidate_count; i++)
        reading.passes += candidates[i].is_beacon ? passes_of(&candidates[i]) : 0;
    vec_each (event, &events) {
        uint64_t values[2];
        if (read(*event, values, sizeof values) != sizeof values)
            continue;
        reading.passes += (double)values[0];
        reading.time += (double)values[1] / (double)beacon_count - (double)values[0] * hit_cost;
    }
    return reading;
}
