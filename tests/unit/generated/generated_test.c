/* The names of generated code, the intervals that hold them, and the grammar of streams. */
#include "../fuzzing.h"

#include "base/intervals.h"
#include "image/jit_names.h"
#include "profile/sequitur.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static uint64_t random_below(uint64_t limit)
{
    static uint64_t state;
    state = (state ?: fuzz_seed()) * 6364136223846793005 + 1442695040888963407;
    return (state >> 33) % limit;
}

static struct bytes bytes_of(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

static void test_intervals_agree_with_an_array(void **state)
{
    (void)state;
    static char values[64];
    void *model[256] = {0};
    struct intervals intervals = {0};
    for (uint64_t round = fuzz_rounds(2000); round--;) {
        addr_t start = random_below(COUNT_OF(model) - 32);
        struct range range = {start, start + random_below(32)};
        void *value = &values[random_below(sizeof values)];
        intervals_set(&intervals, range, value);
        for (addr_t at = range.start; at < range.end; at++)
            model[at] = value;
        addr_t probe = random_below(COUNT_OF(model));
        assert_ptr_equal(intervals_at(&intervals, probe), model[probe]);
    }
    const struct range all = {0, COUNT_OF(model)};
    addr_t next = 0;
    each_interval (part, &intervals, all) {
        for (; next < part->range.end; next++)
            assert_ptr_equal(model[next], next < part->range.start ? NULL : part->value);
    }
    assert_true(next);
    intervals_free(&intervals);
}

static void test_map_is_read_by_whole_lines(void **state)
{
    (void)state;
    AUTO(jit_name_list_free) jit_name_list names = {0};
    const char *text = "1000 10 one two\nnonsense\n0x2000\t0x20 b\n3000 0 empty\n"
                       "ffffffffffffffff 2 wraps\n4000 8 \n5000 8 unfinis";
    assert_int_equal(jit_names_parse_map(bytes_of(text), &names), strstr(text, "5000") - text);
    assert_int_equal(names.count, 2);
    assert_string_equal(names.items[0].text, "one two");
    assert_int_equal(names.items[1].range.start, 0x2000);
    assert_int_equal(names.items[1].range.end, 0x2020);
}

static void test_short_names(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"JS:*fib /a/b.js:1:13", "fib"},          {"LazyCompile:~run a.js:2", "run"},
        {"JS:^ a.js:3", "JS:^ a.js:3"},           {"long p.A.fib(int, p.B)", "p.A.fib"},
        {"TRACE_1::a.lua:4", "TRACE_1::a.lua:4"}, {"Space::name(int)", "Space::name"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        AUTO(mem_drop) char *name = jit_name_shorten(pairs[i][0]);
        assert_string_equal(name, pairs[i][1]);
    }
}

/* A header, a load of "ab" at 0x1000, and a move from there to 0x2000. */
static const uint32_t dump[] = {0x4a695444, 1, 12, 0, 64, 0,      0,      1,      1, 0,  0,
                                0x1000,     0, 4,  0, 0,  0,      0x6261, 0,      1, 56, 0,
                                0,          1, 1,  0, 0,  0x1000, 0,      0x2000, 0, 4,  0};

static void test_dump_in_two_parts(void **state)
{
    (void)state;
    for (size_t cut = 0; cut <= sizeof dump; cut++) {
        AUTO(jit_name_list_free) jit_name_list names = {0};
        const uint8_t *bytes = (const uint8_t *)dump;
        uint64_t used = jit_names_parse_dump((struct bytes){bytes, cut}, true, &names);
        used +=
            jit_names_parse_dump((struct bytes){bytes + used, sizeof dump - used}, !used, &names);
        assert_int_equal(used, sizeof dump);
        assert_int_equal(names.count, 2);
        assert_string_equal(names.items[0].text, "ab");
        assert_int_equal(names.items[1].moved_from, 0x1000);
        assert_int_equal(names.items[1].range.end, 0x2004);
    }
}

static void test_damaged_files_give_sound_names(void **state)
{
    (void)state;
    for (uint64_t round = fuzz_rounds(5000); round--;) {
        AUTO(jit_name_list_free) jit_name_list names = {0};
        struct bytes whole = round % 2 ? bytes_of("1000 10 a\n2000 fffff JS:*b (c)\n")
                                       : (struct bytes){(const uint8_t *)dump, sizeof dump};
        size_t size = 1 + random_below(whole.size);
        AUTO(mem_drop) uint8_t *bytes = memcpy(mem_zeroed(size, 1), whole.data, size);
        for (uint64_t changes = random_below(4); changes--;)
            bytes[random_below(size)] = (uint8_t)random_below(256);
        jit_names_parse_map((struct bytes){bytes, size}, &names);
        jit_names_parse_dump((struct bytes){bytes, size}, true, &names);
        vec_each (name, &names) {
            assert_true(name->range.start < name->range.end);
            free(name->text ? jit_name_shorten(name->text) : NULL);
        }
    }
}

struct census {
    const symbol_list *sequence;
    uint64_t covered;
};

/* Counts places that do not overlap, the plain way. */
static void check_repeat(void *context, const symbol_list *symbols, uint64_t count)
{
    struct census *census = context;
    uint64_t found = 0;
    for (size_t at = 0; at + symbols->count <= census->sequence->count;) {
        bool is_here = !memcmp(census->sequence->items + at, symbols->items,
                               symbols->count * sizeof *symbols->items);
        found += is_here;
        at += is_here ? symbols->count : 1;
    }
    assert_in_range(count, 2, found);
    census->covered += count * symbols->count;
}

static uint64_t covered_by_repeats(symbol_list *sequence, size_t shortest)
{
    struct grammar grammar = {0};
    struct census census = {sequence, 0};
    vec_each (symbol, sequence)
        grammar_add(&grammar, *symbol);
    grammar_find_repeats(&grammar, shortest, check_repeat, &census);
    assert_in_range(census.covered, 0, sequence->count);
    grammar_free(&grammar);
    vec_free(sequence);
    return census.covered;
}

static void test_repeats_are_real(void **state)
{
    (void)state;
    for (uint64_t round = fuzz_rounds(300); round--;) {
        symbol_list sequence = {0};
        for (uint64_t left = random_below(600); left--;)
            vec_push(&sequence, (uint32_t)random_below(1 + round % 5));
        covered_by_repeats(&sequence, 2 + round % 7);
    }
}

static void test_planted_repeats_are_found_among_noise(void **state)
{
    (void)state;
    symbol_list sequence = {0};
    for (uint32_t round = 0; round < 200; round++) {
        uint32_t first = 100 * (uint32_t)random_below(5);
        for (uint32_t i = 0; i < 30; i++)
            vec_push(&sequence, first + i);
        vec_push(&sequence, 1000 + round);
    }
    assert_int_equal(covered_by_repeats(&sequence, 8), 200 * 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_intervals_agree_with_an_array),
        cmocka_unit_test(test_map_is_read_by_whole_lines),
        cmocka_unit_test(test_short_names),
        cmocka_unit_test(test_dump_in_two_parts),
        cmocka_unit_test(test_damaged_files_give_sound_names),
        cmocka_unit_test(test_repeats_are_real),
        cmocka_unit_test(test_planted_repeats_are_found_among_noise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
