/* Source lines, against addr2line. */
#include "support.h"

#include <string.h>

static char *place_of(struct image_names *names, addr_t address)
{
    struct image_line line;
    if (!image_lines_find(names->lines, (struct range){address, address + 1}, &line))
        return text_copy("nowhere");
    assert_true(range_has(line.range, address));
    return text_format("%s:%u", line.file, line.line);
}

static struct output oracle_places(const char *path, struct range code)
{
    return output_of(text_format("printf '%%x\\n' $(seq %lu %lu) | addr2line -e %s"
                                 " | sed 's/ (discriminator.*//'",
                                 code.start, code.end - 1, path));
}

/* The function has the same code in both files, but maybe not the same address. */
static void check_function(struct image_names *names, const char *path, const char *oracle,
                           const char *function)
{
    assert_non_null(names->lines);
    struct range code = oracle_symbol(path, function);
    AUTO(output_free) struct output places = oracle_places(oracle, oracle_symbol(oracle, function));
    assert_int_equal(places.lines.count, range_size(code));
    for (size_t i = 0; i < places.lines.count; i++) {
        AUTO(mem_drop) char *place = place_of(names, code.start + i);
        assert_string_equal(place, places.lines.items[i]);
    }
}

static void check_sample(const char *path, const char *oracle)
{
    AUTO(names_drop) struct image_names *names = load_sample(path);
    check_function(names, path, oracle, "main");
    check_function(names, path, oracle, "with_aliases");
    check_function(names, path, oracle, "hidden_choice");
    AUTO(mem_drop) char *place = place_of(names, oracle_symbol(path, "_start").start);
    assert_string_equal(place, "nowhere");
}

static void every_byte_has_the_line_that_addr2line_gives(void **state)
{
    (void)state;
    const char *const paths[] = {"sample-dwarf5",     "sample-dwarf4",     "sample-lld",
                                 "sample-compressed", "sample-no-aranges", "sample-static"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        check_sample(paths[i], paths[i]);
    check_sample("sample-dwarf64", "sample-dwarf5");
}

static void discarded_code_lends_no_lines(void **state)
{
    (void)state;
    check_sample("sample-collected", "sample-dwarf5");
}

static void a_file_may_be_emptied_once_loaded(void **state)
{
    (void)state;
    run(text_copy("cp sample-dwarf5 emptied"));
    AUTO(names_drop) struct image_names *names = load_sample("emptied");
    run(text_copy("truncate -s 0 emptied"));
    check_function(names, "sample-dwarf5", "sample-dwarf5", "main");
    assert_named(names, oracle_symbol("sample-dwarf5", "main").start, "main");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_byte_has_the_line_that_addr2line_gives),
        cmocka_unit_test(discarded_code_lends_no_lines),
        cmocka_unit_test(a_file_may_be_emptied_once_loaded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
