/* The estimate of what windows take, against simulated targets whose true loss is known. */
#include "control/toll.h"

#include "base/clock.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

struct behaviour {
    double load; /* in CPUs */
    double calls_a_second;
};

static const struct settings trace = {.tool = TOOL_TRACE};

static struct usage usage_of(struct behaviour behaviour, uint64_t time)
{
    return (struct usage){time, (uint64_t)(behaviour.load * (double)time),
                          (uint64_t)(behaviour.calls_a_second * (double)time / SECOND)};
}

/* In hundredths of the time in windows. */
static uint64_t toll_of(struct behaviour native, struct behaviour in_window,
                        const struct settings *settings)
{
    const uint64_t windows = 200;
    const uint64_t window = 20 * MILLISECOND;
    struct toll toll = {0};
    for (uint64_t i = 0; i < windows; i++) {
        toll_add_native(&toll, usage_of(native, SECOND));
        toll_add_disturbed(&toll, usage_of(in_window, window), settings);
    }
    return 100 * toll.total / (windows * window);
}

TEST(a_hidden_slowdown_is_presumed_to_be_large)
{
    struct behaviour busy = {1, 0};
    uint64_t traced = toll_of(busy, busy, &trace);
    assert_in_range(traced, 50, 75);
    assert_in_range(toll_of(busy, busy, &(struct settings){.tool = TOOL_EDGES}), 34, traced - 1);
    assert_in_range(toll_of(busy, busy, &(struct settings){.burst = 1, .skip = 99}), 24,
                    traced - 1);
}

TEST(calls_show_the_slowdown)
{
    struct behaviour native = {1, 50000};
    assert_in_range(toll_of(native, (struct behaviour){1, 5000}, &trace), 88, 91);
    assert_in_range(toll_of(native, (struct behaviour){1, 35000}, &trace), 29, 32);
    assert_in_range(toll_of(native, (struct behaviour){1, 90000}, &trace), 14, 17);
}

TEST(the_calls_of_a_timer_show_nothing)
{
    struct behaviour ticking = {1, 1000};
    assert_in_range(toll_of(ticking, ticking, &trace), 50, 75);
}

TEST(waiting_counts)
{
    assert_in_range(toll_of((struct behaviour){2, 0}, (struct behaviour){0, 0}, &trace), 199, 200);
}

TEST(cpu_time_beyond_the_usual_counts)
{
    assert_in_range(toll_of((struct behaviour){0.1, 0}, (struct behaviour){1, 0}, &trace), 89, 90);
}

TEST(an_idle_target_loses_nothing)
{
    assert_int_equal(toll_of((struct behaviour){0, 0}, (struct behaviour){0, 0}, &trace), 0);
}

TEST(a_long_window_is_not_held_to_an_old_load)
{
    struct toll toll = {0};
    toll_add_native(&toll, usage_of((struct behaviour){1, 0}, SECOND));
    for (int i = 0; i < 100; i++)
        toll_add_disturbed(&toll, usage_of((struct behaviour){0, 0}, SECOND), &trace);
    assert_in_range(toll.total, 0, 2 * SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hidden_slowdown_is_presumed_to_be_large),
        cmocka_unit_test(calls_show_the_slowdown),
        cmocka_unit_test(the_calls_of_a_timer_show_nothing),
        cmocka_unit_test(waiting_counts),
        cmocka_unit_test(cpu_time_beyond_the_usual_counts),
        cmocka_unit_test(an_idle_target_loses_nothing),
        cmocka_unit_test(a_long_window_is_not_held_to_an_old_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
