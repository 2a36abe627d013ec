#include "judge/journal.h"

void journal_free(struct journal *journal)
{
    vec_free(&journal->functions);
    vec_free(&journal->frames);
    vec_free(&journal->looks);
    vec_free(&journal->sightings);
    vec_free(&journal->notes);
    vec_free(&journal->fields);
    texts_free(&journal->texts);
}

const char *component_name(enum component component)
{
    static const char *const names[COMPONENTS] = {
        [COMPONENT_DISK] = "block and file system",
        [COMPONENT_NETWORK] = "network",
        [COMPONENT_SCHEDULER] = "scheduler and futex",
        [COMPONENT_MEMORY] = "memory",
    };
    return names[component];
}

const char *activity_name(enum activity activity)
{
    static const char *const names[ACTIVITIES] = {"running", "blocked", "queued", "idle"};
    return names[activity];
}

const char *look_name(enum look_kind kind)
{
    static const char *const names[] = {"probes", "branches", "tracepoints"};
    return names[kind];
}

const struct gauge_kind *gauge_kind(enum gauge gauge)
{
    static const struct gauge_kind kinds[GAUGES] = {
        [GAUGE_CPU] = {"cpu", "CPU time", " CPUs"},
        [GAUGE_QUEUE] = {"run_queue", "waiting for a CPU", " threads"},
        [GAUGE_SWITCHES] = {"switches", "context switches", "/s"},
        [GAUGE_TRANSFERS] = {"transfers", "reads and writes", "/s"},
        [GAUGE_BYTES] = {"bytes", "read and written", " B/s"},
        [GAUGE_DISK] = {"disk_bytes", "to and from disks", " B/s"},
        [GAUGE_FAULTS] = {"faults", "page faults", "/s"},
        [GAUGE_LATENCY] = {"latency", "latency", ""},
    };
    return &kinds[gauge];
}

double gauge_reading(const struct journal_tick *tick, enum gauge gauge)
{
    double count = (double)tick->gauges[gauge];
    if (gauge == GAUGE_LATENCY)
        return count / 1e6;
    bool is_time = gauge == GAUGE_CPU || gauge == GAUGE_QUEUE;
    return count / (double)tick->length * (is_time ? 1 : (double)SECOND);
}
