/* The writer's promises about steps, memory, threads and failure. */
#include "shop.h"

#include "profile/profile.h"
#include "trace/codec.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static const struct trace_recording recording = {.recorder = "test", .cpu = "any"};
static const struct trace_ending ending = {.reason = "duration"};

static void unpack_segment(struct tokens tokens, struct wire_out *steps)
{
    for (struct token token = {0}; !token.last;) {
        token = tokens_next(&tokens);
        assert_int_not_equal(token.outcomes, 0);
        for (unsigned bits = token.outcomes; bits != TOKEN_EMPTY; bits >>= 1)
            vec_push(steps, bits & 1);
        if (!token.last && token.outcomes < TOKEN_FULL)
            put_target(steps, token.address);
    }
}

static enum replay_fault collect_steps(void *context, const struct catalog_thread *thread,
                                       struct replay *replay, struct tokens tokens)
{
    (void)thread;
    (void)replay;
    unpack_segment(tokens, context);
    return REPLAY_OK;
}

static void end_segment(struct trace_writer *writer)
{
    trace_write_segment(writer,
                        &(struct trace_segment){.thread = 1, .start_edge = TRACE_EDGE_BURST});
}

static void assert_steps(const struct scratch *file, struct bytes expected)
{
    AUTO(trace_drop) struct trace *trace = open_trace(file);
    AUTO(wire_drop) struct wire_out steps = {0};
    struct scan_totals totals =
        trace_scan(trace, &(struct scan_visitor){.context = &steps, .segment = collect_steps});
    assert_true(trace_is_complete(trace, &totals));
    assert_int_equal(steps.count, expected.size);
    assert_memory_equal(steps.items, expected.data, expected.size);
}

TEST(steps_stop_at_other_tags_and_at_cut_targets)
{
    AUTO(scratch_drop) struct scratch file = scratch_new();
    struct trace_writer *writer = start_trace(&file);
    AUTO(wire_drop) struct wire_out expected = {0};
    for (size_t outcomes = 0; outcomes < 40; outcomes++) {
        uint8_t steps[80] = {0};
        memset(steps, STEP_NOT_TAKEN, outcomes);
        steps[outcomes] = STEP_WIDE | 1;
        assert_int_equal(trace_write_steps(writer, (struct bytes){steps, sizeof steps}), outcomes);
        steps[outcomes] = STEP_TARGET;
        size_t cut = outcomes + STEP_WIDE_SIZE - 1;
        assert_int_equal(trace_write_steps(writer, (struct bytes){steps, cut}), outcomes);
        end_segment(writer);
        wire_put_raw(&expected, (struct bytes){steps, outcomes});
        wire_put_raw(&expected, (struct bytes){steps, outcomes});
    }
    finish_trace(writer);
    assert_steps(&file, wire_written(&expected));
}

/* Random targets, among them 0, fill a chunk's table of addresses many times over. */
TEST(any_number_of_targets_fits)
{
    AUTO(scratch_drop) struct scratch file = scratch_new();
    struct trace_writer *writer = start_trace(&file);
    AUTO(wire_drop) struct wire_out all = {0};
    uint64_t random = 0;
    for (size_t segment = 0; segment < 60; segment++) {
        size_t start = all.count;
        while (all.count - start + STEP_WIDE_SIZE <= TRACE_MAX_STEP_BYTES)
            put_target(&all, random_below(&random, 50) ? random_below(&random, UINT64_MAX) : 0);
        struct bytes steps = {all.items + start, all.count - start};
        assert_int_equal(trace_write_steps(writer, steps), steps.size);
        if (segment % 2) {
            end_segment(writer);
        } else {
            trace_discard_steps(writer);
            all.count = start;
        }
    }
    finish_trace(writer);
    assert_steps(&file, wire_written(&all));
}

TEST(a_segment_is_bounded_and_outlasts_a_flush)
{
    static const uint8_t steps[TRACE_MAX_STEP_BYTES];
    AUTO(scratch_drop) struct scratch file = scratch_new();
    struct trace_writer *writer = start_trace(&file);
    assert_int_equal(trace_write_steps(writer, (struct bytes){steps, 100}), 100);
    trace_writer_flush(writer);
    assert_int_equal(trace_write_steps(writer, (struct bytes){steps, sizeof steps}),
                     sizeof steps - 100);
    end_segment(writer);
    finish_trace(writer);
    assert_steps(&file, (struct bytes){steps, sizeof steps});
}

TEST(nonsense_gives_a_readable_file)
{
    AUTO(scratch_drop) struct scratch file = scratch_new();
    struct trace_writer *writer = shop_start(&file, SHOP_BUILD_ID);
    uint64_t random = 0;
    const size_t segments = 2000;
    for (size_t i = 0; i < segments; i++) {
        uint8_t steps[100];
        for (size_t at = 0; at < sizeof steps; at++)
            steps[at] = (uint8_t)random_below(&random, i % 2 ? 256 : STEP_TARGET + 1);
        assert_in_range(trace_write_steps(writer, (struct bytes){steps, sizeof steps}), 0,
                        sizeof steps);
        end_segment(writer);
    }
    finish_trace(writer);
    AUTO(trace_drop) struct trace *trace = open_trace(&file);
    AUTO(profile_drop) struct profile *profile = profile_count(trace);
    assert_true(trace_is_complete(trace, &profile->totals));
    assert_int_equal(profile->totals.segments, segments);
}

TEST(code_keeps_its_bytes)
{
    const struct trace_block blocks[] = {
        {0x2000, 3, 2, BRANCH_JUMP, 0x1000, (const uint8_t *)"abc"},
        {0x1800, 0, 0, BRANCH_NONE, 0, NULL},
        {0x1000, 2, 0, BRANCH_NONE, 0, (const uint8_t *)"de"},
    };
    AUTO(wire_drop) struct wire_out out = {0};
    codec_put_code(&out, &(struct trace_code){.blocks = blocks, .block_count = COUNT_OF(blocks)});

    struct wire_in in = {.rest = wire_written(&out)};
    assert_int_equal(codec_get_code(&in).block_count, 2);
    struct trace_block first = codec_get_block(&in, &(struct trace_block){0});
    struct trace_block second = codec_get_block(&in, &first);
    assert_false(in.bad || in.rest.size);
    assert_int_equal(second.start, 0x1000);
    assert_memory_equal(first.bytes, "abc", 3);
    assert_memory_equal(second.bytes, "de", 2);
}

enum {
    MANY = 100000
};

static void *write_symbols(void *writer)
{
    for (addr_t i = 0; i < MANY; i++)
        trace_write_symbol(writer, &(struct trace_symbol){1, {SHOP(i), SHOP(i + 1)}, "symbol"});
    return NULL;
}

TEST(names_may_come_from_another_thread)
{
    AUTO(scratch_drop) struct scratch file = scratch_new();
    struct trace_writer *writer = shop_start(&file, SHOP_BUILD_ID);
    pthread_t namer;
    assert_int_equal(pthread_create(&namer, NULL, write_symbols, writer), 0);
    for (uint32_t i = 1; i <= MANY; i++) {
        trace_write_window(writer, &(struct trace_window){.number = i});
        if (i % 1000 == 0)
            trace_writer_flush(writer);
    }
    pthread_join(namer, NULL);
    finish_trace(writer);

    AUTO(trace_drop) struct trace *trace = open_trace(&file);
    assert_int_equal(trace->catalog.windows, MANY);
    assert_int_equal(trace->catalog.binaries.items[0]->symbols.count, MANY);
}

TEST(counts_are_split_over_records_and_chunks)
{
    const size_t many = 500000;
    AUTO(mem_drop) struct trace_count *counts = mem_zeroed(many, sizeof *counts);
    for (size_t i = 0; i < many; i++)
        counts[i] = (struct trace_count){SHOP(0x120f), i, 1 + i, BRANCH_RETURN, true};
    AUTO(scratch_drop) struct scratch file = scratch_new();
    struct trace_writer *writer = shop_describe(
        start_trace_as(&file, (struct trace_recording){.mode = TRACE_MODE_EDGES}), SHOP_BUILD_ID);
    trace_write_counts(writer, &(struct trace_counts){1, 0, 0, counts, many});
    finish_trace(writer);

    AUTO(trace_drop) struct trace *trace = open_trace(&file);
    AUTO(profile_drop) struct profile *profile = profile_count(trace);
    assert_int_equal(profile->edges.count, many);
    vec_each (edge, &profile->edges)
        assert_int_equal(edge->count, 1 + edge->key.to.address);
}

/* Each chunk numbers its addresses anew, whether the one before it had few or many. */
TEST(a_flush_forgets_the_addresses)
{
    AUTO(scratch_drop) struct scratch file = scratch_new();
    struct trace_writer *writer = start_trace(&file);
    AUTO(wire_drop) struct wire_out all = {0};
    uint64_t random = 0;
    for (size_t chunk = 0; chunk < 100; chunk++) {
        size_t start = all.count;
        for (size_t i = random_below(&random, 4000); i > 0; i--) {
            uint64_t choice = random_below(&random, 5000);
            put_target(&all, random_below(&choice, UINT64_MAX));
        }
        struct bytes steps = {all.items + start, all.count - start};
        assert_int_equal(trace_write_steps(writer, steps), steps.size);
        end_segment(writer);
        trace_writer_flush(writer);
    }
    finish_trace(writer);
    assert_steps(&file, wire_written(&all));
}

TEST(an_unwritable_file_is_refused_at_once)
{
    struct trace_writer *writer;
    assert_fails(trace_writer_open(open("/dev/full", O_WRONLY), "out", &recording, &writer),
                 "cannot write out: No space left");
}

/* Nobody reads the pipe, so the queue grows. Closing it then fails the write that is stuck. */
TEST(a_stalled_file_runs_out_of_room_and_a_broken_one_fails)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct trace_writer *writer = NULL;
    assert_ok(trace_writer_open(ends[1], "pipe", &recording, &writer));

    static uint8_t steps[TRACE_MAX_STEP_BYTES];
    uint64_t random = 0;
    for (size_t segments = 0; trace_writer_has_room(writer); segments++) {
        assert_true(segments * sizeof steps / TOKEN_MAX_OUTCOMES < MIB(64));
        /* The first segments must not compress, so that they fill the pipe. */
        for (size_t i = 0; segments < 200 && i < sizeof steps; i++)
            steps[i] = (uint8_t)random_below(&random, 2);
        trace_write_steps(writer, (struct bytes){steps, sizeof steps});
        end_segment(writer);
    }
    assert_false(trace_writer_failed(writer));

    close(ends[0]);
    while (!trace_writer_failed(writer))
        sched_yield();
    assert_fails(trace_writer_close(writer, &ending), "cannot write pipe: Broken pipe");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_stop_at_other_tags_and_at_cut_targets),
        cmocka_unit_test(any_number_of_targets_fits),
        cmocka_unit_test(a_segment_is_bounded_and_outlasts_a_flush),
        cmocka_unit_test(nonsense_gives_a_readable_file),
        cmocka_unit_test(code_keeps_its_bytes),
        cmocka_unit_test(names_may_come_from_another_thread),
        cmocka_unit_test(counts_are_split_over_records_and_chunks),
        cmocka_unit_test(a_flush_forgets_the_addresses),
        cmocka_unit_test(an_unwritable_file_is_refused_at_once),
        cmocka_unit_test(a_stalled_file_runs_out_of_room_and_a_broken_one_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
