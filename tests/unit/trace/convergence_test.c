/* The estimate of overlap, against the true overlap of samples from a known distribution.
 * The program is a return that goes to one of many places, the n-th with a weight of 1 / n. */
#include "shop.h"

#include "profile/profile.h"

#include <math.h>

enum {
    PLACES = 2000,
    WINDOW = 1000,
    EVERY = 1000000,
    TRIALS = 10,
};

struct sampling {
    enum trace_mode mode;
    bool in_bursts; /* of a single window */
    uint32_t units; /* windows or bursts */
    size_t draws;   /* in each */
    size_t clump;   /* how often each draw is repeated, as by a loop */
};

/* From 1 to PLACES - 1. */
static addr_t draw(uint64_t *random)
{
    return (addr_t)pow(PLACES, (double)random_below(random, MIB(1)) / (double)MIB(1));
}

static double true_share(addr_t place)
{
    return log((double)(place + 1) / (double)place) / log(PLACES);
}

static void write_draw(struct trace_writer *writer, const struct sampling *sampling, uint32_t unit,
                       addr_t place, bool is_first)
{
    if (sampling->mode == TRACE_MODE_EDGES) {
        struct trace_count count = {SHOP(0x120f), place, sampling->clump, BRANCH_RETURN, true};
        trace_write_counts(writer, &(struct trace_counts){1, 0, 0, &count, 1});
        return;
    }
    AUTO(wire_drop) struct wire_out step = {0};
    put_target(&step, place);
    for (size_t i = 0; i < sampling->clump; i++) {
        bool starts_burst = sampling->in_bursts && is_first && !i;
        trace_write_steps(writer, wire_written(&step));
        trace_write_segment(writer,
                            &(struct trace_segment){
                                .thread = 1,
                                .window = sampling->in_bursts ? 1 : unit,
                                .start = SHOP(0x1200),
                                .end = place,
                                .start_edge = starts_burst ? TRACE_EDGE_BURST : TRACE_EDGE_GAP,
                                .end_edge = TRACE_EDGE_GAP,
                            });
    }
}

static void write_sample(const struct scratch *file, const struct sampling *sampling, uint64_t seed)
{
    struct trace_recording recording = {.mode = sampling->mode, .window = WINDOW, .every = EVERY};
    if (sampling->in_bursts)
        recording = (struct trace_recording){.burst = WINDOW, .skip = EVERY};
    struct trace_writer *writer = shop_describe(start_trace_as(file, recording), SHOP_BUILD_ID);
    for (uint32_t unit = 1; unit <= sampling->units; unit++) {
        for (size_t i = 0; i < sampling->draws; i++)
            write_draw(writer, sampling, unit, draw(&seed), i == 0);
        uint64_t start = (uint64_t)unit * EVERY;
        if (!sampling->in_bursts)
            trace_write_window(writer,
                               &(struct trace_window){unit, start, start + WINDOW, 0, 0, 0});
    }
    finish_trace(writer);
}

struct overlaps {
    double estimated;
    double actual;
};

static struct overlaps mean_overlaps(const struct sampling *sampling)
{
    struct overlaps mean = {0};
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        AUTO(scratch_drop) struct scratch file = scratch_new();
        write_sample(&file, sampling, seed << 32);
        AUTO(trace_drop) struct trace *trace = open_trace(&file);
        AUTO(profile_drop) struct profile *profile = profile_count(trace);
        mean.estimated += profile->overlap / TRIALS;
        vec_each (edge, &profile->edges) {
            double share = (double)edge->count / (double)profile->branches;
            mean.actual += fmin(share, true_share(edge->key.to.address)) / TRIALS;
        }
    }
    return mean;
}

TEST(what_is_missing_is_estimated_within_a_fifth)
{
    static const struct sampling samplings[] = {
        {TRACE_MODE_PATHS, false, 5, 40, 1},    {TRACE_MODE_PATHS, false, 20, 50, 10},
        {TRACE_MODE_PATHS, false, 100, 200, 1}, {TRACE_MODE_PATHS, true, 100, 50, 3},
        {TRACE_MODE_EDGES, false, 12, 100, 50}, {TRACE_MODE_EDGES, false, 100, 1000, 1},
    };
    for (size_t i = 0; i < COUNT_OF(samplings); i++) {
        struct overlaps mean = mean_overlaps(&samplings[i]);
        print_message("estimated %.3f, actual %.3f\n", mean.estimated, mean.actual);
        assert_in_range(100 * (1 - mean.estimated) / (1 - mean.actual), 80, 120);
    }
}

TEST(three_windows_say_nothing)
{
    assert_true(
        isnan(mean_overlaps(&(struct sampling){TRACE_MODE_PATHS, false, 3, 50, 1}).estimated));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_missing_is_estimated_within_a_fifth),
        cmocka_unit_test(three_windows_say_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
