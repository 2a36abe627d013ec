/* Symbols, against nm and objdump, and where they are looked for. */
#include "support.h"

#include "image/debug_file.h"

#include <fcntl.h>
#include <string.h>

static const char *const SAMPLES[] = {
    "sample-dwarf5", "sample-dwarf4", "sample-ibt",        "sample-lld",
    "sample-static", "sample-no-id",  "sample-static-pie", "sample-collected",
};

static bool lists(struct output *listing, const char *entry)
{
    vec_each (line, &listing->lines)
        if (strcmp(*line, entry) == 0)
            return true;
    return false;
}

static void every_name_is_one_that_nm_gives_the_address(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SAMPLES); i++) {
        AUTO(names_drop) struct image_names *names = load_sample(SAMPLES[i]);
        AUTO(output_free)
        struct output nm = output_of(text_format("nm -P %s | cut -d' ' -f1,3", SAMPLES[i]));
        assert_true(names->symbols.sorted.count > 10);
        vec_each (symbol, &names->symbols.sorted) {
            AUTO(mem_drop) char *entry = text_format("%s %lx", symbol->stem, symbol->range.start);
            if (symbol->kind != IMAGE_SYMBOL_STUB && !lists(&nm, entry))
                fail_msg("%s has no %s", SAMPLES[i], entry);
        }
    }
}

static void every_sized_function_of_nm_is_found(void **state)
{
    (void)state;
    static const char format[] = "nm -P %s | awk '$2 ~ /^[Tt]$/ && NF == 4 { print $3, $4 }'";
    for (size_t i = 0; i < COUNT_OF(SAMPLES); i++) {
        AUTO(names_drop) struct image_names *names = load_sample(SAMPLES[i]);
        AUTO(output_free) struct output nm = output_of(text_format(format, SAMPLES[i]));
        assert_true(nm.lines.count > 4);
        vec_each (line, &nm.lines) {
            addr_t start = parse_hex(*line);
            struct range range = {start, start + parse_hex(strchr(*line, ' '))};
            const struct image_symbol *symbol = image_symbols_find(&names->symbols, range);
            assert_non_null(symbol);
            assert_memory_equal(&symbol->range, &range, sizeof range);
        }
    }
}

static void aliases_and_labels_get_the_best_name(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SAMPLES); i++) {
        const char *path = SAMPLES[i];
        AUTO(names_drop) struct image_names *names = load_sample(path);
        assert_named(names, oracle_symbol(path, "weak_alias").start, "with_aliases");
        assert_named(names, oracle_symbol(path, "picked").start, "pick");
        assert_named(names, oracle_symbol(path, "inner_label").start, "with_label");
        addr_t neighbour = oracle_symbol(path, "private_neighbour").start;
        assert_named(names, neighbour - 1, "unsized");
        assert_named(names, neighbour, "private_neighbour");
    }
}

static void stubs_match_objdump(void **state)
{
    (void)state;
    const char *const paths[] = {"sample-dwarf5", "sample-dwarf4", "sample-ibt", "sample-lld"};
    static const char format[] =
        "objdump -d %s | sed -n 's/^\\([0-9a-f]*\\) <\\([a-z_]*@plt\\)>:$/\\1 \\2/p'";
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        AUTO(names_drop) struct image_names *names = load_sample(paths[i]);
        AUTO(output_free) struct output stubs = output_of(text_format(format, paths[i]));
        assert_true(stubs.lines.count > 4);
        vec_each (line, &stubs.lines) {
            assert_named(names, parse_hex(*line), strchr(*line, ' ') + 1);
            assert_named(names, parse_hex(*line) + 7, strchr(*line, ' ') + 1);
        }
    }
}

static void the_stub_of_an_ifunc_has_its_name(void **state)
{
    (void)state;
    /* main calls it right after with_aliases. */
    static const char format[] = "objdump --disassemble=main --no-show-raw-insn %s | grep call"
                                 " | grep -A1 'alias\\|<local>' | awk 'NR == 2 { print $3 }'";
    for (size_t i = 0; i < COUNT_OF(SAMPLES); i++) {
        AUTO(names_drop) struct image_names *names = load_sample(SAMPLES[i]);
        AUTO(output_free) struct output callees = output_of(text_format(format, SAMPLES[i]));
        assert_int_equal(callees.lines.count, 1);
        assert_named(names, parse_hex(callees.lines.items[0]), "picked@plt");
    }
}

static void stripped_code_is_not_credited_to_its_neighbours(void **state)
{
    (void)state;
    const char *whole = "sample-dwarf5";
    AUTO(names_drop) struct image_names *names = load_sample("sample-stripped");
    assert_null(names->lines);
    assert_named(names, oracle_symbol(whole, "main").start, "main");
    assert_named(names, oracle_symbol(whole, "unsized").start, "unsized");
    assert_named(names, oracle_symbol(whole, "pick").start, "picked@resolver");
    assert_named(names, oracle_symbol(whole, "hidden_choice").start, NULL);
    assert_named(names, oracle_symbol(whole, "private_neighbour").start, NULL);
    assert_named(names, oracle_symbol(whole, "bare").start, NULL);
}

static void a_file_of_another_build_is_ignored(void **state)
{
    (void)state;
    AUTO(bytes_free) struct bytes other = oracle_build_id("sample-dwarf4");
    const struct {
        const char *path;
        struct bytes id;
    } cases[] = {{"sample-dwarf5", other}, {"sample-no-id", other}, {"sample-dwarf5", {0}}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(fd_drop) int file = open_sample(cases[i].path);
        AUTO(names_drop) struct image_names *names = image_names_load(file, -1, cases[i].id);
        assert_int_equal(names->symbols.sorted.count, 0);
        assert_null(names->lines);
    }
}

/* Makes a root directory. `placement` is a command that puts something at the path after it. */
static int root_with_debug_file(const char *placement)
{
    run(text_format("set -e; rm -rf root;"
                    "id=$(readelf -n sample-stripped | sed -n 's/.*Build ID: //p');"
                    "rest=${id#??}; folder=root/usr/lib/debug/.build-id/${id%%$rest};"
                    "mkdir -p $folder; cp sample-debug root/inside; %s $folder/$rest.debug",
                    placement));
    return open("root", O_PATH | O_CLOEXEC);
}

static void debug_files_come_from_inside_the_root_only(void **state)
{
    (void)state;
    const struct {
        const char *placement;
        bool is_used;
    } cases[] = {
        {"cp sample-debug", true},
        {"ln -s /inside", true},
        {"cp sample-dwarf4", false},
        {"ln -s \"$PWD/sample-debug\"", false},
        {"ln -s ../../../../../../sample-debug", false},
    };
    AUTO(bytes_free) struct bytes id = oracle_build_id("sample-stripped");
    addr_t hidden = oracle_symbol("sample-dwarf5", "hidden_choice").start;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(fd_drop) int root = root_with_debug_file(cases[i].placement);
        AUTO(fd_drop) int file = open_sample("sample-stripped");
        AUTO(names_drop) struct image_names *names = image_names_load(file, root, id);
        assert_named(names, hidden, cases[i].is_used ? "hidden_choice" : NULL);
        assert_int_equal(names->lines != NULL, cases[i].is_used);
    }
}

static void a_debug_file_stands_in_for_a_lost_module(void **state)
{
    (void)state;
    AUTO(bytes_free) struct bytes id = oracle_build_id("sample-stripped");
    AUTO(fd_drop) int root = root_with_debug_file("cp sample-debug");
    AUTO(names_drop) struct image_names *names = image_names_load(-1, root, id);
    assert_named(names, oracle_symbol("sample-dwarf5", "main").start, "main");
}

static void only_regular_files_are_opened(void **state)
{
    (void)state;
    AUTO(bytes_free) struct bytes id = oracle_build_id("sample-stripped");
    const char *const placements[] = {"mkfifo", "mkdir"};
    for (size_t i = 0; i < COUNT_OF(placements); i++) {
        AUTO(fd_drop) int root = root_with_debug_file(placements[i]);
        assert_int_equal(image_debug_file_open(root, id), -1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_name_is_one_that_nm_gives_the_address),
        cmocka_unit_test(every_sized_function_of_nm_is_found),
        cmocka_unit_test(aliases_and_labels_get_the_best_name),
        cmocka_unit_test(stubs_match_objdump),
        cmocka_unit_test(the_stub_of_an_ifunc_has_its_name),
        cmocka_unit_test(stripped_code_is_not_credited_to_its_neighbours),
        cmocka_unit_test(a_file_of_another_build_is_ignored),
        cmocka_unit_test(debug_files_come_from_inside_the_root_only),
        cmocka_unit_test(a_debug_file_stands_in_for_a_lost_module),
        cmocka_unit_test(only_regular_files_are_opened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
