#include "control/meter.h"

#include "base/file.h"
#include "control/internal.h"

#include <fcntl.h>

/* Beyond this many processes, reading their counts of calls would itself cost too much. */
enum {
    MOST_WITH_CALLS = 8
};

static uint64_t cpu_of(const struct process *process)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(process->pid, &clock) || clock_gettime(clock, &used))
        return 0;
    return (uint64_t)used.tv_sec * SECOND + (uint64_t)used.tv_nsec;
}

static uint64_t calls_of(const struct process *process)
{
    AUTO(fd_drop) int fd = openat(process->directory, "io", O_RDONLY | O_CLOEXEC);
    AUTO(mem_drop) char *text = fd < 0 ? NULL : file_read_text(fd, NULL);
    return text ? text_number_after(text, "syscr:", 10) + text_number_after(text, "syscw:", 10) : 0;
}

/* 0 stands for a counter that could not be read. */
static uint64_t growth(uint64_t *before, uint64_t now)
{
    uint64_t grown = *before && now > *before ? now - *before : 0;
    *before = now;
    return grown;
}

void meter_read(struct attachment *a)
{
    struct meter *meter = &a->recording->schedule.meter;
    struct usage *last = map_get_pointer(&meter->readings, (uintptr_t)a);
    if (!last) {
        last = NEW(struct usage);
        map_set_pointer(&meter->readings, (uintptr_t)a, last);
    }
    bool wants_calls = a->recording->attachments.count <= MOST_WITH_CALLS;
    meter->stretch.cpu += growth(&last->cpu, cpu_of(a->process));
    meter->stretch.calls += growth(&last->calls, wants_calls ? calls_of(a->process) : 0);
}

void meter_forget(struct attachment *a)
{
    struct map *readings = &a->recording->schedule.meter.readings;
    meter_read(a);
    free(map_get_pointer(readings, (uintptr_t)a));
    map_remove(readings, (uintptr_t)a);
    if (!readings->count)
        map_free(readings);
}

static uint64_t own_cpu(const struct progress *progress)
{
    return clock_read(CLOCK_PROCESS_CPUTIME_ID) + progress->front_cpu;
}

void meter_update(struct recording *r)
{
    struct meter *meter = &r->schedule.meter;
    struct account *account = &meter->account;
    struct progress *progress = r->recorder->progress;
    each_attachment (a, r)
        meter_read(a);
    struct usage stretch = meter->stretch;
    stretch.time = clock_now() - r->began_at - account->time;
    meter->stretch = (struct usage){0};
    if (meter->activity >= ACTIVITY_EDGE)
        toll_add_disturbed(&meter->toll, stretch, r->settings);
    else
        toll_add_native(&meter->toll, stretch);

    progress->own_cpu = own_cpu(progress);
    progress->in_target = meter->toll.total;
    uint64_t cost = progress->own_cpu + progress->in_target - account->cost;
    account->time += stretch.time;
    account->target_cpu += stretch.cpu;
    account->cost += cost;
    account->losses = progress->losses;
    if (meter->activity == ACTIVITY_OPEN) {
        account->open_time += stretch.time;
        account->open_cost += cost;
    } else if (meter->activity != ACTIVITY_NONE) {
        account->edge_cost += cost;
    }
    progress->target_cpu = account->target_cpu;
    progress->metered = account->time;
}

static enum activity activity_of(const struct attachment *a)
{
    if (a->phase == PHASE_OPEN)
        return ACTIVITY_OPEN;
    if (a->phase == PHASE_GATHERING || a->phase == PHASE_BEFORE_EXEC || has_cached_threads(a))
        return ACTIVITY_EDGE;
    return a->phase == PHASE_IDLE ? ACTIVITY_NONE : ACTIVITY_ASIDE;
}

void meter_follow(struct recording *r)
{
    struct meter *meter = &r->schedule.meter;
    enum activity activity = ACTIVITY_NONE;
    each_attachment (a, r)
        if (activity_of(a) > activity)
            activity = activity_of(a);
    if (activity == meter->activity)
        return;
    meter_update(r);
    meter->activity = activity;
}

void meter_report(struct recorder *recorder)
{
    struct progress *progress = recorder->progress;
    struct dials dials = dials_load(&progress->dials);
    progress->own_cpu = own_cpu(progress);
    struct trace_cost cost = {
        .time = clock_now(),
        .target_cpu = progress->target_cpu,
        .recorder_cpu = progress->own_cpu,
        .in_target = progress->in_target,
        .budget = dials.budget,
        .window = dials.window,
        .every = dials.every,
        .burst = dials.burst,
        .skip = dials.skip,
    };
    trace_write_cost(recorder->writer, &cost);
}
