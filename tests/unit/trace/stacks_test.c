/* Call stacks and times, in traces written now and in samples of version 3. */
#include "shop.h"

#define SHOP_TRACE ((const char *)*state)

static void assert_prints(struct outcome outcome, const char *text)
{
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.out, text);
    outcome_drop(&outcome);
}

/* Each instruction of the filler has two bytes. */
TEST(stacks_are_whole)
{
    assert_prints(RUN(export, SHOP_TRACE, "--format=folded", "-o-"),
                  "libc.so.6+0x4f0;main 50\n"
                  "libc.so.6+0x4f0;main;shop::sell 16\n"
                  "libc.so.6+0x4f0;main;puts@plt 3\n"
                  "libc.so.6+0x4f0;main;libc.so.6+0x600 8\n");
}

TEST(only_whole_calls_have_latencies)
{
    assert_prints(RUN(report, SHOP_TRACE, "--latency", "--json", "--function=shop::sell"),
                  "\"total_ns\": 300,");
    assert_prints(RUN(report, SHOP_TRACE, "--latency", "--json", "--module=libc.so.6"),
                  "\"total_ns\": 400,");
}

TEST(a_sum_keeps_the_stacks)
{
    assert_prints(RUN(export, SHOP_TRACE, "--format=folded", "-o-"),
                  "libc.so.6+0x4f0;main;shop::sell 32\n");
    assert_prints(RUN(info, SHOP_TRACE, "--json"), "\"recordings\": 2,");
}

int main(void)
{
    /* These must never be written again: they stand for the traces that users already have. */
    static char sample[] = TEST_SOURCES "/version-3.perch";
    static char sum_sample[] = TEST_SOURCES "/version-3-sum.perch";
    struct scratch fresh = scratch_new();
    struct scratch sum = scratch_new();
    shop_record_stamped(&fresh);
    shop_record_sum(&sum);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(stacks_are_whole, fresh.path),
        cmocka_unit_test_prestate(stacks_are_whole, sample),
        cmocka_unit_test_prestate(only_whole_calls_have_latencies, fresh.path),
        cmocka_unit_test_prestate(only_whole_calls_have_latencies, sample),
        cmocka_unit_test_prestate(a_sum_keeps_the_stacks, sum.path),
        cmocka_unit_test_prestate(a_sum_keeps_the_stacks, sum_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
