#include "profile/scale.h"

#include "profile/convergence.h"

#include <math.h>

static uint64_t time_in_both(struct range a, struct range b)
{
    return MIN(a.end, b.end) - MIN(MAX(a.start, b.start), MIN(a.end, b.end));
}

double scale_recorded_share(const struct trace *trace, const struct scan_totals *totals)
{
    const struct catalog *catalog = &trace->catalog;
    const struct trace_recording *recording = &catalog->recording;
    if (catalog->sum.recordings)
        return TRACE_SCALE_UNIT / fmax(TRACE_SCALE_UNIT, (double)catalog->sum.scale);
    if (!convergence_compares_windows(catalog))
        return burst_share(recording->burst, recording->skip);

    struct range whole = {recording->time, recording->time + trace_duration(trace, totals)};
    uint64_t wanted = time_in_both(whole, catalog->wanted_time);
    double recorded = catalog->window_list.count ? 0 : catalog->recorded_time;
    vec_each (window, &catalog->window_list)
        recorded += burst_share(window->burst, window->skip) *
                    (double)time_in_both((struct range){window->start_time, window->end_time},
                                         catalog->wanted_time);
    return fmin(1, recorded / fmax(1, (double)wanted));
}

double scale_of(const struct trace *trace, const struct scan_totals *totals)
{
    double share = scale_recorded_share(trace, totals);
    return share > 0 ? 1 / share : 1;
}
