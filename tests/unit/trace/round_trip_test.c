/* What is written is what is read, for random programs and paths. */
#include "model.h"

#include "profile/strides.h"

static void assert_edges_match(const struct profile *profile, const struct model *model)
{
    assert_int_equal(profile->totals.bad_segments + profile->totals.broken_joins, 0);
    assert_int_equal(profile->totals.bad_counts, 0);
    assert_memory_equal(profile->by_thread, model->branches, sizeof model->branches);
    assert_int_equal(profile->edges.count, model->edges.count);
    vec_each (edge, &profile->edges) {
        uint64_t key = model_key(edge->key.from.address, edge->key.to.address, edge->key.transfer);
        assert_int_equal(edge->count, map_get(&model->edges, key));
    }
}

static void assert_counts_match(const struct profile *profile, const struct model *model)
{
    assert_edges_match(profile, model);
    assert_int_equal(profile->runs.count, model->runs.count);
    vec_each (run, &profile->runs) {
        uint64_t key = model_key(run->key.start, run->key.last, run->key.after_return);
        assert_int_equal(run->count, map_get(&model->runs, key));
    }
}

static void check_seeds(uint64_t seeds, size_t segments, size_t max_length)
{
    for (uint64_t seed = 0; seed < seeds; seed++) {
        AUTO(scratch_drop) struct scratch file = scratch_new();
        AUTO(model_drop) struct model model = model_record(&file, seed, segments, max_length);

        AUTO(outcome_drop) struct outcome dump = RUN(dump, file.path, "--raw");
        AUTO(mem_drop) char *expected = model_dump(&model);
        assert_string_equal(dump.err, "");
        assert_string_equal(dump.out, expected);

        AUTO(trace_drop) struct trace *trace = open_trace(&file);
        AUTO(profile_drop) struct profile *profile = profile_count(trace);
        assert_true(trace_is_complete(trace, &profile->totals));
        assert_counts_match(profile, &model);
    }
}

TEST(segments_of_a_few_instructions)
{
    check_seeds(100, 400, 4);
}

TEST(segments_of_a_few_tokens)
{
    check_seeds(100, 100, 60);
}

TEST(long_segments)
{
    check_seeds(10, 20, TRACE_MAX_STEP_BYTES / STEP_WIDE_SIZE);
}

TEST(counts_survive_forgetting_strides)
{
    for (size_t max_strides = 0; max_strides < 200; max_strides += 13) {
        AUTO(scratch_drop) struct scratch file = scratch_new();
        AUTO(model_drop) struct model model = model_record(&file, max_strides, 200, 100);
        AUTO(trace_drop) struct trace *trace = open_trace(&file);
        AUTO(profile_drop)
        struct profile *profile =
            profile_count_with(trace, (struct profile_effort){1 + max_strides % 4, max_strides});
        assert_counts_match(profile, &model);
    }
}

TEST(any_number_of_threads_counts_alike)
{
    for (uint64_t seed = 0; seed < 60; seed++) {
        AUTO(scratch_drop) struct scratch file = scratch_new();
        AUTO(model_drop) struct model model = model_record(&file, seed, 600, 1 + seed % 3 * 20);
        AUTO(trace_drop) struct trace *trace = open_trace(&file);
        AUTO(profile_drop)
        struct profile *profile =
            profile_count_with(trace, (struct profile_effort){2 + seed % 7, STRIDES_MAX});
        assert_counts_match(profile, &model);
    }
}

/* By instruction: how often runs start there after a branch and after a return, and go past it. */
struct coverage {
    int64_t counts[3][0x3000 / 4];
};

static void cover(struct coverage *coverage, struct run_key run, int64_t count)
{
    coverage->counts[run.after_return][run.start / 4] += count;
    for (addr_t at = run.start; at < run.last; at += 4)
        coverage->counts[2][at / 4] += count;
}

/* Runs are paired otherwise than they ran, but must cover the code as the true ones do. Only the
 * ends of stretches can make a difference, and of them each by one. */
static void assert_runs_cover_alike(const struct profile *profile, const struct model *model)
{
    AUTO(mem_drop) struct coverage *surplus = NEW(struct coverage);
    vec_each (run, &profile->runs)
        cover(surplus, run->key, (int64_t)run->count);
    map_each (entry, &model->runs) {
        struct run_key key = {NULL, entry->key >> 32, (uint32_t)entry->key >> 8, entry->key & 1};
        cover(surplus, key, -(int64_t)entry->value);
    }
    for (size_t kind = 0; kind < COUNT_OF(surplus->counts); kind++)
        for (size_t i = 0; i < COUNT_OF(surplus->counts[kind]); i++)
            assert_in_range(llabs(surplus->counts[kind][i]), 0, model->stretches);
}

TEST(a_trace_of_edges_gives_the_same_counts)
{
    for (uint64_t seed = 0; seed < 60; seed++) {
        AUTO(scratch_drop) struct scratch file = scratch_new();
        AUTO(model_drop) struct model model = model_record_edges(&file, seed, 30, 1000);
        AUTO(trace_drop) struct trace *trace = open_trace(&file);
        AUTO(profile_drop)
        struct profile *profile =
            profile_count_with(trace, (struct profile_effort){1 + seed % 3, STRIDES_MAX});
        assert_edges_match(profile, &model);
    }
}

/* With a single segment the code has changed before anything runs. Runs are derived by ELF
 * address, where two versions of the code would mix. */
TEST(runs_are_derived_from_edges)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        AUTO(scratch_drop) struct scratch file = scratch_new();
        AUTO(model_drop) struct model model = model_record_edges(&file, seed, 1, 7000);
        AUTO(trace_drop) struct trace *trace = open_trace(&file);
        AUTO(profile_drop) struct profile *profile = profile_count(trace);
        assert_runs_cover_alike(profile, &model);
    }
}

TEST(one_thread_is_dumped_alone)
{
    AUTO(scratch_drop) struct scratch file = scratch_new();
    AUTO(model_drop) struct model model = model_record(&file, 1, 100, 20);
    AUTO(outcome_drop) struct outcome dump = RUN(dump, file.path, "--raw", "--thread", "102");
    assert_int_equal(strlen(dump.out), model.dumps[1].count);
    assert_memory_equal(dump.out, model.dumps[1].items, model.dumps[1].count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(segments_of_a_few_instructions),
        cmocka_unit_test(segments_of_a_few_tokens),
        cmocka_unit_test(long_segments),
        cmocka_unit_test(counts_survive_forgetting_strides),
        cmocka_unit_test(any_number_of_threads_counts_alike),
        cmocka_unit_test(a_trace_of_edges_gives_the_same_counts),
        cmocka_unit_test(runs_are_derived_from_edges),
        cmocka_unit_test(one_thread_is_dumped_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
