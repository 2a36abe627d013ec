/* How long the calls of each function took. */
#include "cli/report.h"
#include "profile/latency.h"

#include <inttypes.h>

static struct latencies measure(const struct report *report, size_t *rows)
{
    struct latencies latencies = latencies_measure(report->input->trace);
    *rows = report->top ? MIN(report->top, latencies.functions.count) : latencies.functions.count;
    return latencies;
}

static json_t *json_of_latency(const struct latency *latency)
{
    json_t *object = json_object();
    json_put(object, "name", json_of_name(function_at(latency->key)));
    json_put_place(object, latency->key);
    json_put(object, "calls", json_of_count(latency->calls));
    json_put(object, "total_ns", json_of_count(latency->total));
    json_put(object, "min_ns", json_of_count(latency->shortest));
    json_put(object, "p50_ns", json_of_count(latency_percentile(latency, 50)));
    json_put(object, "p90_ns", json_of_count(latency_percentile(latency, 90)));
    json_put(object, "p99_ns", json_of_count(latency_percentile(latency, 99)));
    json_put(object, "max_ns", json_of_count(latency->longest));
    json_t *bins = json_array();
    vec_each (bin, &latency->bins)
        json_array_append_new(
            bins, json_pack("[oo]", json_of_count(bin->at_most), json_of_count(bin->calls)));
    json_put(object, "histogram", bins);
    return object;
}

void report_put_latency(const struct report *report, json_t *root)
{
    size_t rows;
    AUTO(latencies_drop) struct latencies latencies = measure(report, &rows);
    json_t *list = json_array();
    for (size_t i = 0; i < rows; i++)
        json_array_append_new(list, json_of_latency(&latencies.functions.items[i]));
    json_put(root, "latencies", list);
}

/* A bar for each power of two. */
static void print_histogram(const struct latency *latency)
{
    static const char bar[] = "########################################";
    uint64_t calls[64] = {0};
    uint64_t most = 1;
    vec_each (bin, &latency->bins) {
        uint64_t *sum = &calls[63 - __builtin_clzll(bin->at_most | 1)];
        *sum += bin->calls;
        most = MAX(most, *sum);
    }
    for (int power = 63 - __builtin_clzll(latency->shortest | 1);
         power < 63 && latency->longest >> power; power++)
        printf("    under %9s %11" PRIu64 "  %.*s\n", cli_duration(UINT64_C(2) << power).text,
               calls[power], (int)((calls[power] * strlen(bar) + most - 1) / most), bar);
}

void report_print_latency(const struct report *report)
{
    const size_t most_with_histograms = 3;
    size_t rows;
    AUTO(latencies_drop) struct latencies latencies = measure(report, &rows);
    printf("\nTime from call to return, callees and the cost of recording included\n%11s %9s %9s "
           "%9s %9s %9s %9s  %s\n",
           "calls", "total", "least", "median", "p90", "p99", "most", "function");
    for (size_t i = 0; i < rows; i++) {
        const struct latency *latency = &latencies.functions.items[i];
        AUTO(mem_drop) char *name = function_name(function_at(latency->key), NAME_BRIEF);
        uint64_t times[] = {latency->total,
                            latency->shortest,
                            latency_percentile(latency, 50),
                            latency_percentile(latency, 90),
                            latency_percentile(latency, 99),
                            latency->longest};
        printf("%11" PRIu64, latency->calls);
        for (size_t column = 0; column < COUNT_OF(times); column++)
            printf(" %9s", cli_duration(times[column]).text);
        fputs("  ", stdout);
        print_within(name, NAME_WIDTH);
        putchar('\n');
        if (rows <= most_with_histograms)
            print_histogram(latency);
    }
}
