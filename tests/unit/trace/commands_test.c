/* What info, report, dump and export print, for traces written now and for samples of each version.
 */
#include "shop.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <jansson.h>
#include <unistd.h>

static const char shop_dump[] = "thread 101\n"
                                "start 550000001100 window\n"
                                "call 55000000110b 550000001200\n"
                                "return 55000000120f 550000001110\n"
                                "not-taken 55000000111e 550000001120\n"
                                "call 55000000112b 550000001010\n"
                                "ijump 550000001010 550000001016\n"
                                "jump 55000000101b 550000001000\n"
                                "ijump 550000001006 7f0000000500\n"
                                "ijump 7f000000050e 7f0000000600\n"
                                "return 7f000000060f 550000001130\n"
                                "taken 55000000113e 550000001100\n"
                                "call 55000000110b 550000001200\n"
                                "return 55000000120f 550000001110\n"
                                "not-taken 55000000111e 550000001120\n"
                                "call 55000000112b 550000001010\n"
                                "ijump 550000001010 7f0000000600\n"
                                "return 7f000000060f 550000001130\n"
                                "taken 55000000113e 550000001100\n"
                                "call 55000000110b 550000001200\n"
                                "return 55000000120f 550000001110\n"
                                "taken 55000000111e 550000001130\n"
                                "not-taken 55000000113e 550000001140\n"
                                "end 550000001144 gap\n";

static const char shop_bolt[] = "B 1006 X:0 1 0\n"
                                "B 1010 1016 1 0\n"
                                "B 1010 X:0 1 0\n"
                                "B 101b 1000 1 0\n"
                                "B 110b 1200 3 0\n"
                                "B 111e 1130 1 0\n"
                                "B 112b 1010 2 0\n"
                                "B 113e 1100 2 0\n"
                                "B 120f 1110 3 0\n"
                                "B X:0 1130 2 0\n"
                                "F 1100 110b 2\n"
                                "f 1110 111e 1\n"
                                "f 1110 112b 2\n"
                                "f 1130 113e 2\n"
                                "F 1200 120f 3\n";

static struct scratch fresh;

/* The trace that the test is about. */
#define SHOP_TRACE ((const char *)*state)

#define BOLT(...) RUN(export, "--format=bolt", "--unscaled", "-o-", __VA_ARGS__)

static void json_drop(json_t **value)
{
    json_decref(*value);
}

static json_t *json_from(struct outcome outcome)
{
    assert_int_equal(outcome.status, 0);
    json_t *root = json_loads(outcome.out, 0, NULL);
    assert_non_null(root);
    outcome_drop(&outcome);
    return root;
}

/* The expected members are in JSON with single quotes. The object may have more. */
static void assert_members(const json_t *object, const char *members)
{
    AUTO(mem_drop) char *text = text_format("{%s}", members);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    AUTO(json_drop) json_t *expected = json_loads(text, 0, NULL);
    assert_non_null(expected);
    const char *key;
    json_t *value;
    json_object_foreach(expected, key, value)
        assert_string_equal(json_equal(json_object_get(object, key), value) ? key : "differs", key);
}

static const json_t *row(const json_t *root, const char *list, size_t index)
{
    return json_array_get(json_object_get(root, list), index);
}

static void assert_refused(struct outcome outcome, int status, const char *words)
{
    assert_contains(outcome.err, words);
    assert_int_equal(outcome.status, status);
    assert_string_equal(outcome.out, "");
    outcome_drop(&outcome);
}

TEST(dump_prints_every_branch)
{
    AUTO(outcome_drop) struct outcome raw = RUN(dump, SHOP_TRACE, "--raw");
    assert_string_equal(raw.out, shop_dump);
    AUTO(outcome_drop) struct outcome named = RUN(dump, SHOP_TRACE);
    assert_contains(named.out, "thread 101 (till\\x1b[2J\\xff) of process 100\n");
    assert_contains(named.out, "  call      55000000110b main+0xb -> 550000001200 shop::sell\n");
    assert_contains(named.out, "550000001010 puts@plt -> 7f0000000600 libc.so.6+0x600\n");
}

TEST(info_sums_up)
{
    AUTO(json_drop) json_t *info = json_from(RUN(info, SHOP_TRACE, "--json"));
    assert_members(info, "'complete': true, 'windows': 1, 'threads': 1, 'branches': 21, 'lost': 1,"
                         "'losses': {'ring_full': 1}, 'bad_segments': 0, 'max_pause_us': 70,"
                         "'gaps': {'writable_code': 2}, 'gap_us': {'writable_code': 5},"
                         "'duration_us': 8000, 'in_windows_us': 2000, 'recorder_cpu_us': 2000,"
                         "'ending': 'duration', 'cpu': 'x86_64', 'started_unix': 1700000000,"
                         "'processes': [{'pid': 100, 'command': 'shop -v'}],"
                         "'kinds': {'taken': 3, 'not-taken': 3, 'jump': 1, 'call': 5, 'ijump': 4,"
                         "          'icall': 0, 'return': 5}");
    assert_members(info, "'mode': 'paths', 'budget': 0.0, 'cost': null, 'estimated_overlap': 1.0");
    assert_members(info, "'pauses': 0, 'median_pause_us': 0, 'p99_pause_us': 0");
    assert_members(row(info, "modules", 0),
                   "'path': '/opt/shop', 'build_id': 'abcdef01', 'branches': 18");
    assert_members(row(info, "thread_list", 0), "'tid': 101, 'name': 'till\\\\x1b[2J\\\\xff'");

    AUTO(outcome_drop) struct outcome text = RUN(info, SHOP_TRACE);
    assert_contains(text.out, "Gaps       2 x writable_code, 5 us in all\n");
    assert_null(strchr(text.out, '\x1b'));
}

TEST(report_ranks)
{
    AUTO(json_drop) json_t *report = json_from(RUN(report, SHOP_TRACE, "--json"));
    assert_members(row(report, "functions", 0), "'name': 'main', 'branches': 11, 'line': 10");
    assert_members(row(report, "functions", 2),
                   "'name': 'shop::sell(int)', 'address': '0x1200', 'calls': 3, 'file': null");
    assert_members(row(report, "functions", 5), "'name': 'libc.so.6+0x4f0', 'symbol': null");
    assert_members(
        row(report, "branches", 0),
        "'address': '0x111e', 'count': 3, 'taken': 1, 'file': '/src/shop.cc', 'line': 11");
    assert_members(row(report, "calls", 0),
                   "'caller': 'main', 'callee': 'shop::sell(int)', 'count': 3");
    assert_members(row(report, "calls", 1), "'callee': 'libc.so.6+0x600', 'count': 2");

    AUTO(outcome_drop) struct outcome text = RUN(report, SHOP_TRACE, "--top", "1");
    assert_contains(text.out, "33.3%  main+0x1e");
    assert_contains(text.out, "shop.cc:11\n");
    assert_null(strstr(text.out, "puts@plt"));
}

TEST(export_gives_branches_and_ranges)
{
    static const char *const names[] = {"--module=shop", "--module=/opt/shop", "--format=bolt"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO(outcome_drop) struct outcome bolt = BOLT(SHOP_TRACE, names[i]);
        assert_string_equal(bolt.out, shop_bolt);
    }
    AUTO(scratch_drop) struct scratch to = scratch_new();
    AUTO(outcome_drop) struct outcome run = BOLT(SHOP_TRACE, "--module=libc.so.6", "-o", to.path);
    AUTO(wire_drop) struct wire_out written = scratch_get(&to);
    assert_string_equal(
        (char *)written.items,
        "B X:0 500 1 0\nB X:0 600 1 0\nB 50e 600 1 0\nB 60f X:0 2 0\nF 500 50e 1\nF 600 60f 2\n");
}

TEST(edges_are_listed_with_their_counts)
{
    AUTO(outcome_drop) struct outcome raw = RUN(dump, SHOP_TRACE, "--raw");
    assert_string_equal(raw.out, "thread 201\n"
                                 "ijump 550000001006 7f0000000500 1\n"
                                 "ijump 550000001010 550000001016 1\n"
                                 "ijump 550000001010 7f0000000600 1\n"
                                 "jump 55000000101b 550000001000 1\n"
                                 "call 55000000110b 550000001200 3\n"
                                 "not-taken 55000000111e 550000001120 2\n"
                                 "taken 55000000111e 550000001130 1\n"
                                 "call 55000000112b 550000001010 2\n"
                                 "taken 55000000113e 550000001100 2\n"
                                 "not-taken 55000000113e 550000001140 1\n"
                                 "return 55000000120f 550000001110 3\n"
                                 "ijump 7f000000050e 7f0000000600 1\n"
                                 "return 7f000000060f 550000001130 2\n");
    AUTO(outcome_drop) struct outcome named = RUN(dump, SHOP_TRACE, "--thread=201");
    assert_contains(named.out, "55000000110b main+0xb -> 550000001200 shop::sell x 3\n");
    AUTO(outcome_drop) struct outcome idle = RUN(dump, SHOP_TRACE, "--thread=101");
    assert_string_equal(idle.out, "");
}

TEST(info_shows_the_budget_and_the_cost)
{
    AUTO(json_drop) json_t *info = json_from(RUN(info, SHOP_TRACE, "--json"));
    assert_members(info, "'complete': true, 'mode': 'edges', 'budget': 0.01, 'cost': 0.015,"
                         "'target_cpu_us': 200000, 'in_target_us': 1000, 'branches': 21, 'lost': 0,"
                         "'estimated_overlap': null,"
                         "'dials': {'budget': 0.02, 'window_us': 3000, 'every_us': 60000,"
                         "          'burst': 5, 'skip': 95}");
    AUTO(outcome_drop) struct outcome text = RUN(info, SHOP_TRACE);
    assert_contains(text.out, "Mode       edge counts, lately a window of 3 ms every 60 ms\n");
    assert_contains(text.out, "Budget     2%\n");
    assert_contains(text.out, "Cost       1.50% of the target's 200 ms");
}

TEST(export_drops_the_ranges_of_a_second_plt)
{
    AUTO(scratch_drop) struct scratch file = scratch_new();
    struct trace_writer *writer = shop_start(&file, SHOP_BUILD_ID);
    trace_write_symbol(writer, &(struct trace_symbol){1, {SHOP(0x1010), SHOP(0x1016)}, "puts@plt"});
    shop_segment(writer, TRACE_EDGE_WINDOW, SHOP(0x1120), "t s1016 t l500", LIBC(0x500),
                 TRACE_EDGE_WINDOW);
    finish_trace(writer);
    AUTO(outcome_drop) struct outcome bolt = BOLT(file.path);
    assert_string_equal(bolt.out,
                        "B 1006 X:0 1 0\nB 1010 1016 1 0\nB 101b 1000 1 0\nB 112b 1010 1 0\n");
}

TEST(export_matches_files_by_build_id)
{
    const char *self = "/proc/self/exe";
    AUTO(fd_drop) int fd = open(self, O_RDONLY);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    assert_true(size > 0);

    AUTO(scratch_drop) struct scratch same = scratch_new();
    shop_record(&same, (struct bytes){id, (size_t)size});
    elf_end(elf);
    AUTO(outcome_drop) struct outcome bolt = BOLT(same.path, "--module", self);
    assert_string_equal(bolt.out, shop_bolt);

    AUTO(scratch_drop) struct scratch other = scratch_new();
    struct trace_writer *writer = shop_start(&other, SHOP_BUILD_ID);
    trace_write_module(writer, &(struct trace_module){.id = 3, .process = 1, .path = self});
    shop_segment(writer, TRACE_EDGE_WINDOW, SHOP(0x1100), "", SHOP(0x1200), TRACE_EDGE_WINDOW);
    finish_trace(writer);
    assert_refused(BOLT(other.path, "--module", self), 1, "not the build that was recorded");
}

TEST(export_refuses_what_would_be_useless)
{
    AUTO(scratch_drop) struct scratch idle = scratch_new();
    finish_trace(shop_start(&idle, SHOP_BUILD_ID));
    assert_refused(BOLT(idle.path), 1, "holds no branches");

    AUTO(scratch_drop) struct scratch file = scratch_new();
    struct trace_writer *writer = shop_start(&file, SHOP_BUILD_ID);
    trace_write_module(writer, &(struct trace_module){.id = 3, .process = 1, .path = "/usr/shop"});
    shop_segment(writer, TRACE_EDGE_WINDOW, SHOP(0x1100), "", SHOP(0x1200), TRACE_EDGE_WINDOW);
    finish_trace(writer);
    assert_refused(BOLT(file.path, "--module=libc.so.6"), 1, "would be empty");
    assert_refused(BOLT(file.path, "--module=shop"), 1, "2 modules");
    assert_refused(BOLT(file.path, "--module=till"), 1, "no code of till");
    assert_refused(RUN(export, file.path, "--format=bolt", "-o", file.path), 2, "would overwrite");
}

TEST(mistakes_are_named)
{
    assert_refused(RUN(info, "--sideways=1"), 2, "unknown option '--sideways'");
    assert_refused(RUN(info, "-xy"), 2, "unknown option '-x'");
    assert_refused(RUN(info, "--json=yes"), 2, "--json takes no value");
    assert_refused(RUN(info, "one", "two"), 2, "unexpected argument 'two'");
    assert_refused(RUN(report, "--top"), 2, "--top needs a value");
    assert_refused(RUN(report, "--top", "-1"), 2, "bad value '-1' for --top");
    assert_refused(RUN(export, "-o"), 2, "-o needs a value");
    assert_refused(RUN(export, "--format=papyrus"), 2, "the formats are: bolt");
    assert_refused(RUN(export, "--format=bolt"), 2, "no output");
    assert_refused(RUN(dump, fresh.path, "--thread=7"), 1, "has no thread 7");
}

TEST(a_full_disk_is_an_error_and_a_closed_pipe_is_not)
{
    AUTO(fd_drop) int full = open("/dev/full", O_WRONLY);
    assert_refused(RUN_TO(full, info, fresh.path), 1, "No space left");
    assert_refused(RUN_TO(full, report, fresh.path, "--json"), 1, "No space left");
    assert_refused(RUN_TO(full, dump, fresh.path), 1, "No space left");
    assert_refused(RUN_TO(full, export, fresh.path, "--format=bolt", "-o-"), 1, "No space left");

    int ends[2];
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    AUTO(outcome_drop) struct outcome dump = RUN_TO(ends[1], dump, fresh.path);
    close(ends[1]);
    assert_int_equal(dump.status, 0);
    assert_string_equal(dump.err, "");
}

/* The samples must never be written again: they stand for the traces that users already have. */
#define ON_PATHS(test) \
    cmocka_unit_test_prestate(test, fresh.path), cmocka_unit_test_prestate(test, sample)
#define ON_EDGES(test) \
    cmocka_unit_test_prestate(test, edges.path), cmocka_unit_test_prestate(test, edges_sample)

int main(void)
{
    static char sample[] = TEST_DATA "/version-1.perch";
    static char edges_sample[] = TEST_SOURCES "/version-2.perch";
    struct scratch edges = scratch_new();
    shop_record_edges(&edges);
    fresh = scratch_new();
    shop_record(&fresh, SHOP_BUILD_ID);
    const struct CMUnitTest tests[] = {
        ON_PATHS(dump_prints_every_branch),
        ON_PATHS(info_sums_up),
        ON_PATHS(report_ranks),
        ON_PATHS(export_gives_branches_and_ranges),
        ON_EDGES(report_ranks),
        ON_EDGES(export_gives_branches_and_ranges),
        ON_EDGES(edges_are_listed_with_their_counts),
        ON_EDGES(info_shows_the_budget_and_the_cost),
        cmocka_unit_test(export_drops_the_ranges_of_a_second_plt),
        cmocka_unit_test(export_matches_files_by_build_id),
        cmocka_unit_test(export_refuses_what_would_be_useless),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(a_full_disk_is_an_error_and_a_closed_pipe_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
