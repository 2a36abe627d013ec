/* The governor against simulated targets, whose costs are known exactly. */
#include "control/governor.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define PERCENT (WHOLE_BUDGET / 100)
#define assert_between(value, least, most) assert_in_range((value)*1e6, (least)*1e6, (most)*1e6)

struct target {
    double load;      /* in CPUs */
    double open_cost; /* for each nanosecond of its CPU time in a window */
    uint64_t edge_cost;
    uint64_t start_up;
    double readable_load; /* the most CPUs whose steps perch can take in; 0 for any */
    uint64_t stagger;     /* from the first process's opening to the last's */
};

static const struct target server = {1.3, 1.2, 4 * MILLISECOND, 300 * MILLISECOND, 0, 0};
static const struct target one_thread = {1, 1.2, MILLISECOND, 80 * MILLISECOND, 0, 0};
static const struct target idle = {0.001, 1.2, MILLISECOND, 20 * MILLISECOND, 0, 0};

struct run {
    struct settings settings;
    struct governor governor;
    struct account account;
    uint64_t period_end;
    unsigned burst_flips;
    uint32_t random;
};

static struct run begin(uint64_t budget, uint64_t duration)
{
    struct run run = {
        .settings = {.budget = budget, .duration = duration, .may_end_early = duration == NEVER},
    };
    governor_begin(&run.settings, false);
    return run;
}

static double random_share(struct run *run)
{
    run->random = run->random * 1664525 + 1013904223;
    return (double)run->random / UINT32_MAX;
}

static void pass_time(struct run *run, const struct target *target, uint64_t time)
{
    run->account.time += time;
    run->account.target_cpu += (uint64_t)(target->load * (double)time);
}

/* Windows differ in cost by up to a half. */
static void pass_window(struct run *run, const struct target *target)
{
    const struct settings *settings = &run->settings;
    struct account *account = &run->account;
    uint64_t span = settings->window + target->stagger;
    double cpu = target->load * (double)span;
    uint64_t open_cost = (uint64_t)(cpu * target->open_cost * (0.5 + random_share(run)));
    uint64_t edge_cost = target->edge_cost + (run->governor.windows ? 0 : target->start_up);
    pass_time(run, target, span);
    account->open_time += span;
    account->open_cost += open_cost;
    account->edge_cost += edge_cost;
    account->cost += open_cost + edge_cost;

    double recorded =
        settings->burst ? (double)settings->burst / (double)(settings->burst + settings->skip) : 1;
    account->losses += target->readable_load > 0 && target->load * recorded > target->readable_load;
}

/* Returns the cost of that time, as a share of the target's CPU time. */
static double simulate(struct run *run, const struct target *target, uint64_t time)
{
    struct settings *settings = &run->settings;
    struct account before = run->account;
    uint64_t end = before.time + time;
    for (;;) {
        assert_in_range(settings->window, MILLISECOND, settings->every);
        uint64_t opens_at = run->period_end;
        if (run->governor.windows)
            opens_at +=
                (uint64_t)(random_share(run) * (double)(settings->every - settings->window));
        if (opens_at >= end)
            break;
        pass_time(run, target, opens_at - MIN(opens_at, run->account.time));
        pass_window(run, target);
        run->period_end = MAX(run->period_end + settings->every, run->account.time);

        bool had_bursts = settings->burst;
        governor_learn(&run->governor, &run->account, settings);
        governor_steer(&run->governor, run->period_end - run->account.time, settings);
        run->burst_flips += had_bursts != (settings->burst != 0);
    }
    pass_time(run, target, end - MIN(end, run->account.time));
    return (double)(run->account.cost - before.cost) /
           (double)(run->account.target_cpu - before.target_cpu);
}

static double share_in_windows(const struct run *run)
{
    return (double)run->account.open_time / (double)run->account.time;
}

TEST(a_minute_pays_for_the_start)
{
    for (uint32_t seed = 0; seed < 200; seed++) {
        struct run run = begin(PERCENT, seed % 2 ? 60 * SECOND : NEVER);
        run.random = seed;
        assert_between(simulate(&run, &server, 60 * SECOND), 0.007, 0.0095);
        assert_between(share_in_windows(&run), 0.002, 0.005);
        assert_in_range(run.governor.windows, 10, 40);
    }
}

TEST(every_budget_is_used_and_kept)
{
    const struct target crowd = {48, 1.5, 300 * MILLISECOND, 2 * SECOND, 0, 0};
    const struct target workers = {4, 1.2, MILLISECOND, SECOND, 0, 300 * MILLISECOND};
    const struct target *targets[] = {&server, &one_thread, &crowd, &workers};
    const uint64_t budgets[] = {LEAST_BUDGET, PERCENT / 2, PERCENT, 10 * PERCENT, 50 * PERCENT};
    for (size_t t = 0; t < COUNT_OF(targets); t++)
        for (size_t b = 0; b < COUNT_OF(budgets); b++) {
            struct run run = begin(budgets[b], NEVER);
            double share = (double)budgets[b] / WHOLE_BUDGET;
            assert_between(simulate(&run, targets[t], 100 * SECOND * WHOLE_BUDGET / budgets[b]),
                           0.6 * share, share);
        }
}

TEST(a_debt_does_not_starve_a_recording)
{
    struct target heavy = server;
    heavy.start_up = 20 * SECOND;
    struct run run = begin(PERCENT, NEVER);
    simulate(&run, &heavy, 60 * SECOND);
    assert_between(simulate(&run, &heavy, 300 * SECOND), 0.002, 0.004);
}

TEST(a_short_recording_has_several_windows)
{
    const uint64_t durations[] = {200 * MILLISECOND, 2 * SECOND, 20 * SECOND};
    for (size_t i = 0; i < COUNT_OF(durations); i++) {
        struct run run = begin(PERCENT, durations[i]);
        simulate(&run, &server, durations[i]);
        assert_in_range(run.governor.windows, 5, 12);
    }
    struct run command = begin(PERCENT, NEVER);
    simulate(&command, &one_thread, SECOND);
    assert_in_range(command.governor.windows, 4, 8);
}

TEST(an_idle_target_is_watched_but_not_always)
{
    struct run run = begin(PERCENT, NEVER);
    simulate(&run, &idle, 600 * SECOND);
    assert_between(share_in_windows(&run), 0.02, 0.051);
    assert_true(run.account.cost < 0.01 * LEAST_LOAD * (double)run.account.time);
}

TEST(quiet_times_are_not_saved_up)
{
    struct run run = begin(PERCENT, NEVER);
    simulate(&run, &idle, 3600 * SECOND);
    assert_between(simulate(&run, &server, 60 * SECOND), 0.006, 0.01);
}

TEST(a_new_budget_starts_afresh)
{
    struct target heavy = server;
    heavy.start_up = 20 * SECOND;
    struct run run = begin(PERCENT, NEVER);
    simulate(&run, &heavy, 100 * SECOND);
    run.settings.budget = 5 * PERCENT;
    governor_forgive(&run.governor, &run.account);
    assert_between(simulate(&run, &heavy, 100 * SECOND), 0.035, 0.05);
}

TEST(dear_edges_make_windows_longer)
{
    struct target many_threads = server;
    many_threads.edge_cost *= 4;
    struct run few = begin(PERCENT, NEVER);
    struct run many = few;
    simulate(&few, &server, 600 * SECOND);
    simulate(&many, &many_threads, 600 * SECOND);
    assert_true(many.settings.window > 2 * few.settings.window);
}

TEST(bursts_come_only_with_losses)
{
    const struct target flood = {32, 1.2, 10 * MILLISECOND, SECOND, 3, 0};
    struct run run = begin(PERCENT, NEVER);
    simulate(&run, &server, 600 * SECOND);
    assert_int_equal(run.burst_flips, 0);

    struct run fixed = run;
    fixed.settings.are_bursts_fixed = true;
    simulate(&fixed, &flood, 600 * SECOND);
    assert_int_equal(fixed.burst_flips, 0);

    simulate(&run, &flood, 600 * SECOND);
    assert_int_equal(run.burst_flips, 1);
    assert_true(run.account.losses < fixed.account.losses / 10);
    simulate(&run, &server, 3600 * SECOND);
    assert_int_equal(run.burst_flips, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_minute_pays_for_the_start),
        cmocka_unit_test(every_budget_is_used_and_kept),
        cmocka_unit_test(a_debt_does_not_starve_a_recording),
        cmocka_unit_test(a_short_recording_has_several_windows),
        cmocka_unit_test(an_idle_target_is_watched_but_not_always),
        cmocka_unit_test(quiet_times_are_not_saved_up),
        cmocka_unit_test(a_new_budget_starts_afresh),
        cmocka_unit_test(dear_edges_make_windows_longer),
        cmocka_unit_test(bursts_come_only_with_losses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
