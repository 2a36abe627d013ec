/* Containers and small codecs, held against plain arrays. */
#include "support.h"

#include "base/histogram.h"
#include "profile/tally.h"

#include <errno.h>

TEST(a_map_follows_an_array)
{
    uint64_t values[300] = {0};
    struct map map = {0};
    uint64_t random = 0;
    for (uint64_t round = 1; round < 100000; round++) {
        uint64_t key = random_below(&random, COUNT_OF(values));
        assert_int_equal(map_get(&map, key << 12), values[key]);
        values[key] = random_below(&random, 2) ? round : 0;
        if (values[key])
            map_set(&map, key << 12, round);
        else
            map_remove(&map, key << 12);
    }
    size_t count = 0;
    map_each (entry, &map) {
        assert_int_equal(entry->value, values[entry->key >> 12]);
        values[entry->key >> 12] = 0;
        count++;
    }
    assert_int_equal(count, map.count);
    for (size_t key = 0; key < COUNT_OF(values); key++)
        assert_int_equal(values[key], 0);
    map_clear(&map);
    assert_null(map_next(&map, 0));
    map_free(&map);
}

static int compare_descending(const void *left, const void *right)
{
    return ORDER(*(const int *)right, *(const int *)left);
}

TEST(a_vector_grows_sorts_and_shrinks)
{
    VEC(int) numbers = {0};
    for (int i = 0; i < 1000; i++)
        vec_push(&numbers, i);
    vec_remove(&numbers, 0);
    assert_int_equal(numbers.items[0], 999);
    vec_sort(&numbers, compare_descending);
    int expected = 999;
    vec_each (number, &numbers)
        assert_int_equal(*number, expected--);
    assert_int_equal(expected, 0);
    vec_free(&numbers);
    assert_int_equal(numbers.count, 0);
}

TEST(an_error_keeps_its_cause_and_remedy)
{
    errno = ENOENT;
    AUTO(error_drop) struct error *error = advise(fail_errno("cannot open %s", "x"), "try %d", 2);
    assert_int_equal(error->number, ENOENT);
    assert_string_equal(error->message, "cannot open x: No such file or directory");
    assert_string_equal(error->remedy, "try 2");
}

struct sighting {
    struct range key;
    uint64_t count;
};

TEST(a_tally_keeps_one_item_for_each_key)
{
    TALLY(struct sighting) tally = {0};
    for (addr_t i = 0; i < 3000; i++)
        tally_get(&tally, &((struct range){i % 10, i % 1000}))->count++;
    assert_int_equal(tally.count, 1000);
    for (size_t i = 0; i < tally.count; i++) {
        assert_int_equal(tally.items[i].key.end, i);
        assert_int_equal(tally.items[i].count, 3);
    }
    tally_free(&tally);
}

TEST(spans_give_the_innermost)
{
    struct spans spans = {0};
    uint64_t random = 0;
    for (size_t i = 0; i < 100; i++) {
        addr_t start = random_below(&random, 1000);
        spans_add(&spans, (struct range){start, start + random_below(&random, 40)}, "", 0);
    }
    spans_index(&spans);
    for (addr_t address = 0; address < 1100; address++) {
        const struct span *innermost = NULL;
        vec_each (span, &spans)
            if (range_has(span->range, address) &&
                (!innermost || span->range.start >= innermost->range.start))
                innermost = span;
        assert_ptr_equal(spans_find(&spans, address), innermost);
    }
    vec_free(&spans);
}

static int compare_values(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void assert_percentiles(uint64_t *values, size_t count)
{
    struct histogram histogram = {0};
    for (size_t i = 0; i < count; i++)
        histogram_add(&histogram, values[i]);
    qsort(values, count, sizeof *values, compare_values);
    assert_int_equal(histogram.count, count);
    assert_int_equal(histogram_percentile(&histogram, 100), values[count - 1]);
    for (unsigned percent = 1; percent < 100; percent++) {
        uint64_t exact = values[(percent * count + 99) / 100 - 1];
        uint64_t estimate = histogram_percentile(&histogram, percent);
        assert_in_range(estimate, exact, values[count - 1]);
        assert_in_range(estimate - exact, 0, exact / HISTOGRAM_STEPS);
    }
}

TEST(a_histogram_follows_sorted_values)
{
    assert_int_equal(histogram_percentile(&(struct histogram){0}, 50), 0);
    uint64_t values[500];
    uint64_t random = 0;
    for (unsigned bits = 0; bits < 64; bits++) {
        uint64_t power = UINT64_C(1) << bits;
        uint64_t edges[] = {UINT64_MAX, power + 1, power, power - 1, 0};
        assert_percentiles(edges, COUNT_OF(edges));

        size_t count = 1 + random_below(&random, COUNT_OF(values));
        for (size_t i = 0; i < count; i++)
            values[i] = random_below(&random, power) >> random_below(&random, 8);
        assert_percentiles(values, count);
    }
}

TEST(numbers_survive_the_wire)
{
    for (unsigned bits = 0; bits < 64; bits++) {
        uint64_t number = UINT64_MAX >> bits;
        AUTO(wire_drop) struct wire_out out = {0};
        wire_put_number(&out, number);
        wire_put_near(&out, number, 1000);
        wire_put_near(&out, 1000, number);

        struct wire_in in = {.rest = wire_written(&out)};
        assert_int_equal(wire_get_number(&in), number);
        assert_int_equal(wire_get_near(&in, 1000), number);
        assert_int_equal(wire_get_near(&in, number), 1000);
        assert_false(in.bad);
        wire_get_number(&in);
        assert_true(in.bad);
    }
}

TEST(text_must_end_inside_the_input)
{
    struct wire_in in = {.rest = {(const uint8_t *)"one\0two", 7}};
    assert_string_equal(wire_get_text(&in), "one");
    assert_string_equal(wire_get_text(&in), "");
    assert_true(in.bad);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_follows_an_array),
        cmocka_unit_test(a_vector_grows_sorts_and_shrinks),
        cmocka_unit_test(an_error_keeps_its_cause_and_remedy),
        cmocka_unit_test(a_tally_keeps_one_item_for_each_key),
        cmocka_unit_test(spans_give_the_innermost),
        cmocka_unit_test(a_histogram_follows_sorted_values),
        cmocka_unit_test(numbers_survive_the_wire),
        cmocka_unit_test(text_must_end_inside_the_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
