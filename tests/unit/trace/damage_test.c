/* Files that are foreign, cut off, damaged or hostile, and paths that do not replay. */
#include "../fuzzing.h"
#include "model.h"
#include "shop.h"

#include "profile/strides.h"

#include <unistd.h>
#include <zstd.h>

/* A trace taken apart, to be changed and put together again with the right checksums. */
struct piece {
    uint32_t type;
    struct range offsets;
    struct wire_out body;
};

struct pieces {
    struct piece *items;
    size_t count;
    size_t capacity;
};

static struct pieces take_apart(const struct scratch *scratch)
{
    AUTO(trace_drop) struct trace *trace = open_trace(scratch);
    struct pieces pieces = {0};
    AUTO(chunk_loader_drop) struct chunk_loader loader = {0};
    struct chunk chunk = {.end = FORMAT_HEADER_SIZE};
    do {
        uint64_t at = chunk.end;
        struct bytes body;
        assert_int_equal(trace_file_find_chunk(&trace->file, at, &chunk), CHUNK_SOUND);
        assert_true(chunk_load(&loader, &trace->file, &chunk, &body));
        vec_push(&pieces, (struct piece){.type = chunk.header.type, .offsets = {at, chunk.end}});
        wire_put_raw(&vec_last(&pieces)->body, body);
    } while (chunk.end < trace->end);
    return pieces;
}

static void pieces_drop(struct pieces *pieces)
{
    vec_each (piece, pieces)
        vec_free(&piece->body);
    vec_free(pieces);
}

static void put_together(const struct scratch *scratch, const struct pieces *pieces)
{
    AUTO(wire_drop) struct wire_out file = {0};
    wire_put_raw(&file, (struct bytes){(const uint8_t *)FORMAT_MAGIC "\3\0\0", FORMAT_HEADER_SIZE});
    vec_each (piece, pieces) {
        size_t room = ZSTD_compressBound(piece->body.count);
        vec_reserve(&file, CHUNK_HEADER_SIZE + room);
        uint8_t *frame = file.items + file.count + CHUNK_HEADER_SIZE;
        size_t size = ZSTD_compress(frame, room, piece->body.items, piece->body.count, 1);
        struct chunk_header header = {piece->type, (uint32_t)size, (uint32_t)piece->body.count,
                                      chunk_checksum((struct bytes){frame, size})};
        chunk_header_store(file.items + file.count, &header);
        file.count += CHUNK_HEADER_SIZE + size;
    }
    scratch_set(scratch, wire_written(&file));
}

static void assert_unreadable(const char *content, size_t size, const char *words)
{
    AUTO(scratch_drop) struct scratch file = scratch_new();
    scratch_set(&file, (struct bytes){(const uint8_t *)content, size});
    struct trace *trace;
    assert_fails(trace_open(file.path, DETAIL_CODE, &trace), words);
}

TEST(other_files_are_refused)
{
    struct trace *trace;
    assert_fails(trace_open(TEST_DATA "/missing", DETAIL_CODE, &trace), "No such file");
    assert_fails(trace_open(TEST_DATA, DETAIL_CODE, &trace), "is a directory");
    assert_fails(trace_open("/dev/null", DETAIL_CODE, &trace), "not a regular file");
    assert_unreadable("", 0, "is empty");
    assert_unreadable("hi", 2, "not a perch trace");
    assert_unreadable("PERFILE2 and so on", 18, "not a perch trace");
    assert_unreadable(FORMAT_MAGIC "\4\0\0", FORMAT_HEADER_SIZE, "format version 4");
}

/* Each thread's branches in `part` must be the first of its branches in `whole`. */
static void assert_is_prefix(char *part, const char *whole)
{
    const char *expected = whole;
    for (char *line; (line = strsep(&part, "\n")) && *line;) {
        if (strncmp(line, "thread", strlen("thread")) == 0)
            expected = strstr(whole, line);
        bool is_last = !*part || strncmp(part, "thread", strlen("thread")) == 0;
        if (is_last && strstr(line, " lost"))
            continue;
        assert_memory_equal(line, expected, strlen(line));
        expected += strlen(line) + 1;
    }
}

TEST(a_trace_is_read_up_to_any_cut)
{
    AUTO(scratch_drop) struct scratch file = scratch_new();
    AUTO(model_drop) struct model model = model_record(&file, 3, 40, 20);
    AUTO(mem_drop) char *whole = model_dump(&model);
    AUTO(pieces_drop) struct pieces pieces = take_apart(&file);

    size_t longest = 0;
    for (uint64_t size = vec_last(&pieces)->offsets.end; --size > 0;) {
        assert_int_equal(ftruncate(file.fd, (off_t)size), 0);
        AUTO(outcome_drop) struct outcome dump = RUN(dump, file.path, "--raw");
        assert_contains(dump.err, "is cut off");
        assert_int_equal(dump.status, size < pieces.items[0].offsets.end);
        longest = MAX(longest, strlen(dump.out));
        assert_is_prefix(dump.out, whole);
    }
    assert_int_equal(longest, strlen(whole));
}

TEST(a_cut_off_trace_still_counts_its_windows)
{
    AUTO(scratch_drop) struct scratch file = scratch_new();
    shop_record(&file, SHOP_BUILD_ID);
    AUTO(pieces_drop) struct pieces pieces = take_apart(&file);
    assert_int_equal(ftruncate(file.fd, (off_t)pieces.items[2].offsets.end), 0);
    AUTO(outcome_drop) struct outcome info = RUN(info, file.path, "--json");
    assert_int_equal(info.status, 0);
    assert_contains(info.out, "\"complete\": false");
    assert_contains(info.out, "\"windows\": 1,");
    assert_contains(info.out, "\"branches\": 13,");
}

TEST(a_change_to_any_byte_is_noticed)
{
    AUTO(scratch_drop) struct scratch file = scratch_new();
    shop_record(&file, SHOP_BUILD_ID);
    AUTO(wire_drop) struct wire_out content = scratch_get(&file);
    for (size_t i = 0; i < content.count; i++) {
        content.items[i] ^= (uint8_t)(1 << i % 8);
        scratch_set(&file, wire_written(&content));
        content.items[i] ^= (uint8_t)(1 << i % 8);
        AUTO(trace_drop) struct trace *trace = NULL;
        if (succeeded(trace_open(file.path, DETAIL_CODE, &trace))) {
            AUTO(profile_drop) struct profile *profile = profile_count(trace);
            assert_false(trace_is_complete(trace, &profile->totals));
        }
    }
}

/* Once round main's loop, without calling puts. */
static void write_lap(struct trace_writer *writer, enum trace_edge start, enum trace_edge end)
{
    shop_segment(writer, start, SHOP(0x1100), "s1110 t t", SHOP(0x1100), end);
    trace_writer_flush(writer);
}

#define LAP                              \
    "call 55000000110b 550000001200\n"   \
    "return 55000000120f 550000001110\n" \
    "taken 55000000111e 550000001130\n"  \
    "taken 55000000113e 550000001100\n"

/* Two laps are left, with one loss between them, and no run spans it. */
static void assert_two_laps(const struct scratch *file, const char *warning)
{
    AUTO(outcome_drop) struct outcome dump = RUN(dump, file->path, "--raw");
    assert_int_equal(dump.status, 0);
    assert_contains(dump.err, warning);
    assert_string_equal(dump.out, "thread 101\nstart 550000001100 window\n" LAP
                                  "end 550000001100 lost\nstart 550000001100 lost\n" LAP
                                  "end 550000001100 window\n");

    AUTO(trace_drop) struct trace *trace = open_trace(file);
    AUTO(profile_drop) struct profile *profile = profile_count(trace);
    assert_int_equal(trace_count_lost(trace, &profile->totals), 1);
    assert_int_equal(profile->branches, 8);
    assert_int_equal(profile->by_thread[0], 8);
    assert_int_equal(profile->edges.count, 4);
    assert_int_equal(profile->runs.count, 3);
}

TEST(a_damaged_chunk_of_paths_is_skipped)
{
    AUTO(scratch_drop) struct scratch file = scratch_new();
    struct trace_writer *writer = shop_start(&file, SHOP_BUILD_ID);
    write_lap(writer, TRACE_EDGE_WINDOW, TRACE_EDGE_CONTINUED);
    write_lap(writer, TRACE_EDGE_CONTINUED, TRACE_EDGE_CONTINUED);
    write_lap(writer, TRACE_EDGE_CONTINUED, TRACE_EDGE_WINDOW);
    finish_trace(writer);

    AUTO(pieces_drop) struct pieces pieces = take_apart(&file);
    assert_int_equal(pwrite(file.fd, "XX", 2, (off_t)pieces.items[3].offsets.end - 2), 2);
    assert_two_laps(&file, "1 of its chunks had to be skipped");
}

TEST(a_segment_that_does_not_replay_leaves_no_mark)
{
    static const struct {
        const char *steps;
        addr_t end;
        const char *warning;
    } cases[] = {
        {"s1110 n t l700 t", SHOP(0x1100), "fails at 7f0000000700: no code"},
        {"s1110 s1130", SHOP(0x1130), "fails at 550000001110: the next step is of the wrong kind"},
        {"s1110 n n", SHOP(0x1130), "fails at 550000001120: the next step is of the wrong kind"},
        {"s1110 t t t", SHOP(0x1100), "fails at 550000001200: the next step is of the wrong kind"},
        {"s1110", SHOP(0x1130), "fails at 550000001110: its steps run out"},
        {"", SHOP(0x1110), "fails at 550000001200: its steps run out"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(scratch_drop) struct scratch file = scratch_new();
        struct trace_writer *writer = shop_start(&file, SHOP_BUILD_ID);
        write_lap(writer, TRACE_EDGE_WINDOW, TRACE_EDGE_CONTINUED);
        shop_segment(writer, TRACE_EDGE_CONTINUED, SHOP(0x1100), cases[i].steps, cases[i].end,
                     TRACE_EDGE_CONTINUED);
        write_lap(writer, TRACE_EDGE_CONTINUED, TRACE_EDGE_WINDOW);
        finish_trace(writer);
        assert_two_laps(&file, cases[i].warning);
    }
}

TEST(segments_that_do_not_meet_are_not_joined)
{
    AUTO(scratch_drop) struct scratch file = scratch_new();
    struct trace_writer *writer = shop_start(&file, SHOP_BUILD_ID);
    write_lap(writer, TRACE_EDGE_WINDOW, TRACE_EDGE_CONTINUED);
    shop_segment(writer, TRACE_EDGE_CONTINUED, SHOP(0x1130), "", SHOP(0x1130), TRACE_EDGE_WINDOW);
    finish_trace(writer);
    AUTO(outcome_drop) struct outcome dump = RUN(dump, file.path, "--raw");
    assert_contains(dump.out, "end 550000001100 lost\nstart 550000001130 lost\n");
    assert_contains(dump.err, "1 of 2 segments do not start where");
}

TEST(a_damaged_chunk_of_counts_is_skipped)
{
    AUTO(scratch_drop) struct scratch file = scratch_new();
    shop_record_edges(&file);
    AUTO(pieces_drop) struct pieces pieces = take_apart(&file);
    struct piece *counts = &pieces.items[2];
    assert_int_equal(counts->type, CHUNK_COUNTS);
    counts->body.items[counts->body.count - 1] = 0x80; /* the last count has no end */
    put_together(&file, &pieces);
    AUTO(outcome_drop) struct outcome info = RUN(info, file.path, "--json");
    assert_contains(info.err, "1 of its chunks had to be skipped");
    assert_contains(info.out, "\"branches\": 1,");
}

TEST(counts_of_what_is_not_described_are_left_out)
{
    static const struct trace_count counts[] = {
        {SHOP(0x110b), SHOP(0x1200), 7, BRANCH_CALL, true},
        {SHOP(0x110c), SHOP(0x1200), 10, BRANCH_CALL, true},
        {SHOP(0x111e), SHOP(0x1130), 100, BRANCH_JUMP, true},
    };
    AUTO(scratch_drop) struct scratch file = scratch_new();
    struct trace_writer *writer = shop_describe(
        start_trace_as(&file, (struct trace_recording){.mode = TRACE_MODE_EDGES}), SHOP_BUILD_ID);
    trace_write_counts(writer, &(struct trace_counts){1, 0, 0, counts, COUNT_OF(counts)});
    trace_write_counts(writer, &(struct trace_counts){9, 0, 0, counts, 1});
    finish_trace(writer);
    AUTO(outcome_drop) struct outcome info = RUN(info, file.path, "--json");
    assert_contains(info.err, "left out 3 counts");
    assert_contains(info.err, "at 55000000110c");
    assert_contains(info.out, "\"bad_count\": 3");
    assert_contains(info.out, "\"branches\": 7,");
}

TEST(unknown_records_and_chunks_are_skipped)
{
    AUTO(scratch_drop) struct scratch file = scratch_new();
    shop_record(&file, SHOP_BUILD_ID);
    AUTO(outcome_drop) struct outcome before = RUN(report, file.path);

    AUTO(pieces_drop) struct pieces pieces = take_apart(&file);
    struct wire_out *records = &pieces.items[1].body;
    wire_put_number(records, 300);
    wire_put_bytes(records, (struct bytes){(const uint8_t *)"tool", 4});
    struct piece ending = *vec_last(&pieces);
    *vec_last(&pieces) = (struct piece){.type = 77};
    wire_put_text(&vec_last(&pieces)->body, "from the future");
    vec_push(&pieces, ending);
    put_together(&file, &pieces);

    AUTO(outcome_drop) struct outcome after = RUN(report, file.path);
    assert_string_equal(after.err, "");
    assert_string_equal(after.out, before.out);
}

static void mutate(struct wire_out *body, uint64_t *random)
{
    static const uint8_t extremes[] = {0, 1, 0x7f, 0x80, 0xff};
    size_t at = random_below(random, body->count);
    size_t length = 1 + random_below(random, 12);
    length = MIN(length, body->count - at);
    switch (random_below(random, 5)) {
    case 0:
        body->items[at] ^= (uint8_t)(1 << random_below(random, 8));
        break;
    case 1:
        body->items[at] = extremes[random_below(random, COUNT_OF(extremes))];
        break;
    case 2:
        memset(body->items + at, 0xff, length);
        break;
    case 3:
        memmove(body->items + random_below(random, at + 1), body->items + at, length);
        break;
    default:
        body->count = MAX(body->count - length, 1);
    }
}

/* In a trace of edges, a branch's line ends with its count. */
static uint64_t count_branches(char *dump, enum trace_mode mode)
{
    uint64_t count = 0;
    for (char *line; (line = strsep(&dump, "\n"));)
        if (strncmp(line, "  ", 2) == 0)
            count += mode == TRACE_MODE_EDGES ? strtoull(strrchr(line, ' '), NULL, 10) : 1;
    return count;
}

static void assert_same_profile(const struct profile *a, const struct profile *b)
{
    assert_int_equal(a->edges.count, b->edges.count);
    assert_memory_equal(a->edges.items, b->edges.items, a->edges.count * sizeof(struct edge));
    assert_int_equal(a->runs.count, b->runs.count);
    assert_memory_equal(a->runs.items, b->runs.items, a->runs.count * sizeof(struct run));
    assert_memory_equal(&a->overlap, &b->overlap, sizeof a->overlap);
    assert_int_equal(a->totals.broken_joins, b->totals.broken_joins);
    assert_int_equal(a->totals.first_bad.address, b->totals.first_bad.address);
    assert_int_equal(a->totals.first_bad_count, b->totals.first_bad_count);
}

/* These may refuse the file, but not crash. */
static void read_in_one_more_way(const struct scratch *file, uint64_t choice)
{
    static const struct {
        const struct command *command;
        const char *options[2];
    } ways[] = {
        {&report_command, {"--html", "-o-"}},
        {&report_command, {"--paths"}},
        {&report_command, {"--latency"}},
        {&report_command, {"--annotate=*"}},
        {&merge_command, {"-o-"}},
        {&export_command, {"--format=llvm", "-o-"}},
        {&export_command, {"--format=pprof", "-o-"}},
        {&export_command, {"--format=folded", "-o-"}},
        {&export_command, {"--format=callgrind", "-o-"}},
        {&export_command, {"--format=perfetto", "-o-"}},
        {&export_command, {"--format=drcov", "-o-"}},
    };
    choice %= COUNT_OF(ways);
    const char *const words[] = {ways[choice].command->name, file->path, ways[choice].options[0],
                                 ways[choice].options[1], NULL};
    AUTO(outcome_drop) struct outcome outcome = outcome_of(ways[choice].command, -1, words);
    assert_in_range(outcome.status, 0, 1);
}

/* Whatever the file says, the ways of reading it must agree, and nothing may crash. */
static bool read_every_way(const struct scratch *file)
{
    AUTO(trace_drop) struct trace *trace = NULL;
    if (!succeeded(trace_open(file->path, DETAIL_CODE, &trace)))
        return false;
    AUTO(profile_drop) struct profile *profile = profile_count(trace);
    AUTO(outcome_drop) struct outcome dump = RUN(dump, file->path);
    assert_int_equal(count_branches(dump.out, trace->catalog.recording.mode), profile->branches);
    AUTO(profile_drop)
    struct profile *together = profile_count_with(trace, (struct profile_effort){3, 10});
    assert_same_profile(profile, together);

    const char *form = trace->file.size % 2 ? "--json" : "--";
    AUTO(outcome_drop) struct outcome info = RUN(info, form, file->path);
    AUTO(outcome_drop) struct outcome report = RUN(report, form, file->path);
    AUTO(outcome_drop) struct outcome bolt = RUN(export, file->path, "--format=bolt", "-o-");
    assert_int_equal(dump.status | info.status | report.status, 0);
    return profile->branches > 0;
}

TEST(changes_behind_right_checksums_do_no_harm)
{
    const uint64_t rounds = fuzz_rounds(2000);
    AUTO(scratch_drop) struct scratch shop = scratch_new();
    AUTO(scratch_drop) struct scratch program = scratch_new();
    AUTO(scratch_drop) struct scratch shop_edges = scratch_new();
    AUTO(scratch_drop) struct scratch program_edges = scratch_new();
    AUTO(scratch_drop) struct scratch file = scratch_new();
    shop_record(&shop, SHOP_BUILD_ID);
    shop_record_edges(&shop_edges);
    AUTO(model_drop) struct model counted = model_record_edges(&program_edges, 5, 20, 30);
    AUTO(scratch_drop) struct scratch stamped = scratch_new();
    AUTO(scratch_drop) struct scratch sum = scratch_new();
    shop_record_stamped(&stamped);
    shop_record_sum(&sum);
    const struct scratch *originals[] = {&shop,    &program, &shop_edges, &program_edges,
                                         &stamped, &sum,     &stamped};
    AUTO(model_drop) struct model model = model_record(&program, 5, 20, 30);

    uint64_t replayed = 0;
    for (uint64_t round = 0; round < rounds; round++) {
        uint64_t seed = fuzz_seed() + round;
        uint64_t random = seed;
        AUTO(pieces_drop) struct pieces pieces = take_apart(originals[seed % COUNT_OF(originals)]);
        for (uint64_t i = 0; i <= seed % 3 && pieces.count; i++)
            mutate(&pieces.items[random_below(&random, pieces.count)].body, &random);
        put_together(&file, &pieces);
        replayed += read_every_way(&file);
        read_in_one_more_way(&file, seed);
    }
    assert_in_range(replayed, rounds / 4, rounds - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_files_are_refused),
        cmocka_unit_test(a_trace_is_read_up_to_any_cut),
        cmocka_unit_test(a_cut_off_trace_still_counts_its_windows),
        cmocka_unit_test(a_change_to_any_byte_is_noticed),
        cmocka_unit_test(a_damaged_chunk_of_paths_is_skipped),
        cmocka_unit_test(a_segment_that_does_not_replay_leaves_no_mark),
        cmocka_unit_test(segments_that_do_not_meet_are_not_joined),
        cmocka_unit_test(a_damaged_chunk_of_counts_is_skipped),
        cmocka_unit_test(counts_of_what_is_not_described_are_left_out),
        cmocka_unit_test(unknown_records_and_chunks_are_skipped),
        cmocka_unit_test(changes_behind_right_checksums_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
