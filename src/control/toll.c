#include "control/toll.h"

#include "base/clock.h"

/* How long the target's load is taken to last, and how much must be seen of it. */
#define LOAD_LASTS SECOND
#define LOAD_SEEN_IN (50 * MILLISECOND)

/* Native speed over speed in the cache, whose code starts each window cold. */
static double presumed_speed(const struct settings *settings)
{
    static const double speeds[] = {[TOOL_TRACE] = 0.35, [TOOL_EDGES] = 0.5, [TOOL_NONE] = 0.7};
    const double checking = 0.6;
    const double stamping = 0.2;
    double speed = settings->timestamps || settings->has_tools ? stamping : speeds[settings->tool];
    if (!settings->burst)
        return speed;
    double recorded = (double)settings->burst / (double)(settings->burst + settings->skip);
    return 1 / (recorded / speed + (1 - recorded) / checking);
}

static void usage_add(struct usage *sum, struct usage usage)
{
    sum->time += usage.time;
    sum->cpu += usage.cpu;
    sum->calls += usage.calls;
}

/* Rare calls may come from a timer, which no slowdown delays. */
static double work_done(const struct toll *toll)
{
    const double most_cpu_per_call = 200.0 * MICROSECOND;
    const double calls_to_half_trust = 500;
    const double best_speed = 0.85;
    double cpu = (double)toll->disturbed.cpu;
    double cpu_per_call = (double)toll->native.cpu / (double)MAX(toll->native.calls, 1);
    if (toll->native.cpu < LOAD_SEEN_IN || cpu_per_call > most_cpu_per_call)
        return toll->presumed_work;

    double measured = MIN((double)toll->disturbed.calls * cpu_per_call, best_speed * cpu);
    double trust = cpu / (cpu + calls_to_half_trust * cpu_per_call);
    return trust * measured + (1 - trust) * toll->presumed_work;
}

void toll_add_native(struct toll *toll, struct usage usage)
{
    double kept = (double)LOAD_LASTS / (double)(LOAD_LASTS + usage.time);
    usage_add(&toll->native, usage);
    toll->recent_time = kept * toll->recent_time + (double)usage.time;
    toll->recent_cpu = kept * toll->recent_cpu + (double)usage.cpu;
    toll->disturbed_for = 0;
}

void toll_add_disturbed(struct toll *toll, struct usage usage, const struct settings *settings)
{
    usage_add(&toll->disturbed, usage);
    toll->disturbed_for += usage.time;
    bool knows_load = toll->recent_time >= LOAD_SEEN_IN && toll->disturbed_for <= LOAD_LASTS;
    toll->usual_cpu +=
        knows_load ? (double)usage.time * toll->recent_cpu / toll->recent_time : (double)usage.cpu;
    toll->presumed_work += (double)usage.cpu * presumed_speed(settings);

    double wanted = MAX((double)toll->disturbed.cpu, toll->usual_cpu);
    double done = MIN(work_done(toll), toll->usual_cpu);
    toll->total = MAX(toll->total, (uint64_t)(wanted - done));
}
