/* With no counter of instructions, the program's own progress has to do: how often it passes a few
 * places for each second of CPU time. Natively, the CPU's breakpoints count that, with no signal.
 * In plans, an operation does. The breakpoints are set all the while, so that both pay for them at
 * each context switch, and the cost of their hits is measured and taken off. */
#include "optimize.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <math.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BEACONS = 3,
    MOST_THREADS = 256,
    BEST_PERIOD = 80000, /* in blocks, for each */
    SHORTEST_PERIOD = 15000,
};

static perch_addr beacons[BEACONS];
static size_t beacon_count;
static bool are_data;
static perch_counter_id counter;
static struct map threads; /* a set */
static VEC(int) events;
static double hit_cost;

void beacons_start(void)
{
    counter = perch_counter(NULL);
}

void beacons_note_thread(const struct perch_event *event)
{
    if (event->kind == PERCH_EVENT_THREAD_START)
        map_set(&threads, (uint64_t)event->tid, true);
    else if (event->kind == PERCH_EVENT_THREAD_END)
        map_remove(&threads, (uint64_t)event->tid);
}

/* The lower the better. */
static double unfitness(const struct spot *spot)
{
    double period = (double)profile.total / (double)spot->count;
    double expected = MIN((double)spot->count, (double)profile.bursts);
    return fabs(log(period / BEST_PERIOD)) + 8 * (1 - spot->bursts / expected) +
           (spot->calls != spot->count);
}

static int compare_fitness(const void *a, const void *b)
{
    return ORDER(unfitness(*(const struct spot *const *)a),
                 unfitness(*(const struct spot *const *)b));
}

/* Then more would pass it than its count says. */
static bool is_within_another(const struct spot *spot)
{
    vec_each (other, &profile.spots)
        if ((*other)->count && (*other)->start < spot->start && spot->start < (*other)->end)
            return true;
    return false;
}

/* A program that has no rare code may still pass some data rarely. */
bool beacons_choose(void)
{
    const size_t most_tried = 32;
    VEC(const struct spot *) fit = {0};
    vec_each (spot, &profile.spots)
        if ((*spot)->classes && (*spot)->bursts > 1 && (*spot)->count > 2 &&
            profile.total / (*spot)->count >= SHORTEST_PERIOD)
            vec_push(&fit, *spot);
    vec_sort(&fit, compare_fitness);
    beacon_count = 0;
    for (size_t i = 0; i < MIN(fit.count, most_tried) && beacon_count < BEACONS; i++)
        if (!is_within_another(fit.items[i]))
            beacons[beacon_count++] = fit.items[i]->start;
    vec_free(&fit);
    are_data = !beacon_count;
    if (are_data)
        beacon_count = prefetch_landmarks(beacons, BEACONS);
    return beacon_count;
}

void beacons_add(struct perch_insn *insn)
{
    for (size_t i = 0; i < beacon_count && !are_data; i++)
        if (beacons[i] == perch_insn_address(insn))
            perch_count(insn, counter, 1);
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
    struct reading reading = {(double)perch_counter_total(counter),
                              (double)clock_read(CLOCK_PROCESS_CPUTIME_ID)};
    vec_each (event, &events) {
        uint64_t values[2];
        if (read(*event, values, sizeof values) != sizeof values)
            continue;
        reading.passes += (double)values[0];
        reading.time += (double)values[1] / (double)beacon_count - (double)values[0] * hit_cost;
    }
    return reading;
}
