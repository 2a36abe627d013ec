#include "control/governor.h"

/* The share of the budget to spend. The rest is for what cannot be measured. */
#define AIM 0.85

#define SHORTEST_WINDOW (5 * MILLISECOND)
#define FIRST_WINDOW (10 * MILLISECOND)
#define LONGEST_WINDOW                                                         \
    (50 * MILLISECOND) /* unless the period would be shorter than the shortest \
                        */
#define SHORTEST_PERIOD (100 * MILLISECOND)
#define LONGEST_PERIOD (86400 * SECOND)

enum {
    ASSURED_WINDOWS = 8, /* they come whatever they cost */
    BURST = 20000,
    MOST_BURSTS_SKIPPED = 63,
};

static double clamp(double value, double least, double most)
{
    return MIN(MAX(value, least), most);
}

static void blend(double *average, double value, double weight)
{
    *average += weight * (value - *average);
}

static double share_of(const struct settings *settings)
{
    return (double)settings->budget / WHOLE_BUDGET;
}

/* A command's first window goes mostly on translating its loader. */
void governor_begin(struct settings *settings, bool is_command)
{
    settings->window = is_command ? LONGEST_WINDOW : FIRST_WINDOW;
    settings->every = SHORTEST_PERIOD;
}

/* The first window pays for the start-up, and says nothing about the next. */
static void learn_costs(struct governor *governor, const struct account *account, uint64_t window)
{
    const struct account *seen = &governor->seen;
    if (governor->windows == 1) {
        governor->edge_cost = 2.0 * MILLISECOND;
        governor->open_time = FIRST_WINDOW;
        governor->open_cost = 1.5 * governor->load * FIRST_WINDOW;
        return;
    }
    /* Processes open one after another. The time by which that draws a window out is its edge. */
    uint64_t span = MAX(account->open_time - seen->open_time, 1);
    double open_time = (double)MIN(span, window);
    double span_cost = (double)(account->open_cost - seen->open_cost);
    double open_cost = span_cost * open_time / (double)span;
    double edge_cost = (double)(account->edge_cost - seen->edge_cost) + span_cost - open_cost;

    double weight = MAX(1 / (double)(governor->windows - 1), 0.3);
    blend(&governor->edge_cost, edge_cost, weight);
    blend(&governor->open_time, open_time, weight);
    blend(&governor->open_cost, open_cost, weight);
}

void governor_learn(struct governor *governor, const struct account *account,
                    const struct settings *settings)
{
    const struct account *seen = &governor->seen;
    double time = (double)MAX(account->time - seen->time, 1);
    double cpu = MAX((double)(account->target_cpu - seen->target_cpu), LEAST_LOAD * time);
    governor->windows++;
    blend(&governor->load, cpu / time, time / MIN((double)account->time + 1, time + 2.0 * SECOND));
    governor->load = MAX(governor->load, LEAST_LOAD);
    governor->balance += AIM * share_of(settings) * cpu - (double)(account->cost - seen->cost);
    learn_costs(governor, account, settings->window);

    bool has_lost = account->losses != seen->losses;
    governor->lossy_windows = has_lost ? governor->lossy_windows + 1 : 0;
    governor->clean_windows = has_lost ? 0 : governor->clean_windows + 1;
    governor->seen = *account;
}

void governor_forgive(struct governor *governor, const struct account *account)
{
    governor->seen = *account;
    governor->balance = 0;
}

/* What may be spent on windows in each nanosecond. However deep the debt, they go on. */
static double spending_rate(struct governor *governor, uint64_t wait, double share)
{
    double income = AIM * share * governor->load;
    double term = MAX((double)FIRST_TERM - (double)(governor->seen.time + wait), LATER_TERM);
    /* Savings from a time when windows were cheap are not for a spree. */
    governor->balance = MIN(governor->balance, income * LATER_TERM);
    double balance = governor->balance + income * (double)wait;
    return clamp(income + balance / term, 0.35 * income, 1.5 * income);
}

/* So that a short recording has a profile. With no end in sight, they come ever more rarely. */
static double assured_period(const struct governor *governor, const struct settings *settings)
{
    if (governor->windows >= ASSURED_WINDOWS)
        return LONGEST_PERIOD;
    double period = MIN((double)settings->duration / ASSURED_WINDOWS, LONGEST_PERIOD);
    if (settings->may_end_early)
        period = MIN(period, (double)MAX(governor->seen.time, SHORTEST_PERIOD));
    return MAX(period, 2.0 * SHORTEST_WINDOW);
}

/* The code between bursts is slower than native and records nothing, so whole windows give more
 * for the same cost. Bursts pay only when threads write faster than perch can read. */
static void steer_bursts(struct governor *governor, struct settings *settings)
{
    enum {
        LOSSY_TO_THIN = 4,
        CLEAN_TO_THICKEN = 64,
    };
    uint64_t skipped = settings->skip / BURST;
    if (governor->lossy_windows >= LOSSY_TO_THIN)
        skipped = MIN(4 * skipped + 3, MOST_BURSTS_SKIPPED);
    else if (governor->clean_windows >= CLEAN_TO_THICKEN)
        skipped /= 2;
    else
        return;
    governor->lossy_windows = governor->clean_windows = 0;
    settings->burst = skipped ? BURST : 0;
    settings->skip = skipped * BURST;
}

void governor_steer(struct governor *governor, uint64_t wait, struct settings *settings)
{
    const double open_per_edge_cost = 4;
    double share = share_of(settings);
    double rate = spending_rate(governor, wait, share);
    double open_rate = MAX(governor->open_cost / MAX(governor->open_time, 1), 0.001);
    /* Windows on an idle target cost nothing, but its few requests must not all be slowed. */
    double most_open = MIN(5 * share, 0.9);

    double window = clamp(open_per_edge_cost * governor->edge_cost / open_rate, SHORTEST_WINDOW,
                          LONGEST_WINDOW);
    double affordable = (rate * SHORTEST_PERIOD - governor->edge_cost) / open_rate;
    window = MAX(window, MIN(affordable, most_open * SHORTEST_PERIOD));
    double period = MAX((governor->edge_cost + open_rate * window) / rate, window / most_open);

    double longest = assured_period(governor, settings);
    if (period > longest) {
        window = MAX(window * longest / period, MIN(window, MIN(FIRST_WINDOW, longest / 2)));
        period = longest;
    }
    settings->window = (uint64_t)window;
    settings->every = (uint64_t)period;
    if (!settings->are_bursts_fixed && settings->tool == TOOL_TRACE)
        steer_bursts(governor, settings);
}
