#include "profile/latency.h"

#include "base/histogram.h"
#include "profile/stacks.h"

struct bin {
    struct bin_key {
        uint64_t function; /* its index */
        uint64_t number;
    } key;
    uint64_t calls;
};

struct meter {
    struct range wanted_time;
    struct latencies latencies;
    TALLY(struct bin) bins;
};

static void leave(void *context, const struct catalog_thread *thread, const struct frame *frame,
                  uint64_t time, bool was_left)
{
    (void)thread;
    struct meter *meter = context;
    if (!was_left || !frame->was_entered || !frame->since || frame->is_stub || frame->is_tail ||
        !location_is_wanted(frame->function) || !range_has(meter->wanted_time, frame->since))
        return;
    uint64_t length = time - frame->since;
    struct latency *latency = tally_get(&meter->latencies.functions, &frame->function);
    latency->shortest = latency->calls++ ? MIN(latency->shortest, length) : length;
    latency->longest = MAX(latency->longest, length);
    latency->total += length;
    struct bin_key key = {(uint64_t)(latency - meter->latencies.functions.items),
                          histogram_bin_of(length)};
    tally_get(&meter->bins, &key)->calls++;
}

static int compare_bins(const void *left, const void *right)
{
    return ORDER(((const struct bin *)left)->key.number, ((const struct bin *)right)->key.number);
}

static int compare_latencies(const void *left, const void *right)
{
    const struct latency *a = left;
    const struct latency *b = right;
    return a->total != b->total ? ORDER(b->total, a->total) : location_compare(a->key, b->key);
}

struct latencies latencies_measure(struct trace *trace)
{
    struct meter meter = {.wanted_time = trace->catalog.wanted_time};
    stacks_follow(trace, &(struct stacks_visitor){.context = &meter, .leave = leave});
    tally_seal(&meter.bins);
    vec_sort(&meter.bins, compare_bins);
    vec_each (bin, &meter.bins) {
        struct latency *latency = &meter.latencies.functions.items[bin->key.function];
        uint64_t at_most = MIN(histogram_largest_in(bin->key.number), latency->longest);
        vec_push(&latency->bins, (struct latency_bin){at_most, bin->calls});
    }
    tally_free(&meter.bins);
    tally_seal(&meter.latencies.functions);
    vec_sort(&meter.latencies.functions, compare_latencies);
    return meter.latencies;
}

void latencies_drop(struct latencies *latencies)
{
    vec_each (latency, &latencies->functions)
        vec_free(&latency->bins);
    tally_free(&latencies->functions);
}

uint64_t latency_percentile(const struct latency *latency, unsigned percent)
{
    uint64_t seen = 0;
    vec_each (bin, &latency->bins) {
        seen += bin->calls;
        if (100 * seen >= percent * latency->calls)
            return bin->at_most;
    }
    return latency->longest;
}
