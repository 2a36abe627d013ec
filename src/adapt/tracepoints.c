#include "adapt/tracepoints.h"

#include "base/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define TOLL_OF_HIT (MICROSECOND / 2)

enum {
    MOST_TRACEPOINTS = 6,
    MOST_THREADS = 16,
    RING_SIZE = 64 << 10,
    MOST_WRITTEN = 128, /* hits in a tick */
};

/* No kernel has them all. Those of system calls are left out: they slow down every process. */
static const char *const names[COMPONENTS][MOST_TRACEPOINTS] = {
    [COMPONENT_DISK] = {"block:block_bio_queue", "ext4:ext4_sync_file_enter", "xfs:xfs_file_fsync",
                        "btrfs:btrfs_sync_file", "writeback:balance_dirty_pages",
                        "filemap:mm_filemap_add_to_page_cache"},
    [COMPONENT_NETWORK] = {"net:net_dev_xmit", "sock:sock_send_length", "sock:sock_recv_length",
                           "sock:inet_sock_set_state", "tcp:tcp_retransmit_skb"},
    [COMPONENT_SCHEDULER] = {"sched:sched_switch", "sched:sched_process_fork",
                             "lock:contention_begin"},
    [COMPONENT_MEMORY] = {"kmem:mm_page_alloc", "mmap:vm_unmapped_area",
                          "vmscan:mm_vmscan_direct_reclaim_begin",
                          "compaction:mm_compaction_begin"},
};

/* A thread's events all write to one ring. */
struct listener {
    int events[MOST_TRACEPOINTS]; /* -1 where there is none */
    struct event_ring ring;
};

struct tracepoints {
    struct tracefs *tracefs;
    struct journal_look look;
    struct tep_event *formats[MOST_TRACEPOINTS];
    uint64_t hits[MOST_TRACEPOINTS];
    VEC(struct listener) listeners;
    union event_record record;
};

struct hit {
    struct perf_event_header header;
    uint32_t pid;
    uint32_t tid;
    uint64_t time;
    uint32_t size;
    uint8_t fields[]; /* they start with the tracepoint's id, in 16 bits */
};

/* Returns an errno, or 0. */
static int listen_to(struct tracepoints *tracepoints, pid_t tid)
{
    struct listener listener = {0};
    int first = -1;
    int number = ENOENT;
    for (size_t i = 0; i < MOST_TRACEPOINTS; i++) {
        listener.events[i] = -1;
        if (!tracepoints->formats[i])
            continue;
        struct perf_event_attr attributes = {
            .type = PERF_TYPE_TRACEPOINT,
            .config = tracefs_id(tracepoints->formats[i]),
            .sample_period = 1,
            .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
            .use_clockid = true,
            .clockid = CLOCK_MONOTONIC,
        };
        int event = listener.events[i] = event_open(&attributes, tid);
        if (event < 0)
            number = errno;
        else if (first >= 0)
            ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, first);
        else if (event_ring_map(&listener.ring, event, RING_SIZE))
            first = event;
    }
    vec_push(&tracepoints->listeners, listener);
    return first < 0 ? number : 0;
}

static void *tracepoints_free(void *argument)
{
    struct tracepoints *tracepoints = argument;
    vec_each (listener, &tracepoints->listeners) {
        event_ring_unmap(&listener->ring);
        for (size_t i = 0; i < MOST_TRACEPOINTS; i++)
            fd_drop(&listener->events[i]);
    }
    vec_free(&tracepoints->listeners);
    free(tracepoints);
    return NULL;
}

static int compare_busiest(const void *a, const void *b)
{
    return ORDER((*(const struct strand *const *)b)->cpu, (*(const struct strand *const *)a)->cpu);
}

struct error *tracepoints_start(struct tracefs *tracefs, const struct census *census,
                                enum component component, struct tracepoints **out)
{
    struct tracepoints *tracepoints = NEW(struct tracepoints);
    tracepoints->tracefs = tracefs;
    tracepoints->look = (struct journal_look){LOOK_KERNEL, component, .time.start = clock_now()};
    for (size_t i = 0; i < MOST_TRACEPOINTS && names[component][i]; i++)
        tracepoints->formats[i] = tracefs_tracepoint(tracefs, names[component][i]);

    VEC(const struct strand *) strands = {0};
    vec_each (member, &census->members)
        vec_each (strand, &member->strands)
            vec_push(&strands, strand);
    vec_sort(&strands, compare_busiest);
    int number = ESRCH;
    for (size_t i = 0; i < MIN(strands.count, (size_t)MOST_THREADS); i++) {
        int own = listen_to(tracepoints, strands.items[i]->tid);
        number = number ? own : 0;
    }
    vec_free(&strands);
    if (!number) {
        *out = tracepoints;
        return NULL;
    }
    tracepoints_free(tracepoints);
    errno = number;
    return advise(fail_errno("cannot enable tracepoints"),
                  "run perch as root, on a kernel that has them");
}

static void write_hit(const struct tracepoints *tracepoints, struct journal *journal)
{
    const struct hit *hit = (const struct hit *)&tracepoints->record;
    for (size_t i = 0; i < MOST_TRACEPOINTS; i++) {
        struct tep_event *format = tracepoints->formats[i];
        if (!format || tracefs_id(format) != wire_load16(hit->fields))
            continue;
        AUTO(mem_drop)
        char *fields =
            tracefs_describe(tracepoints->tracefs, format, (struct bytes){hit->fields, hit->size});
        journal_write_event(journal, &(struct journal_event){LOOK_KERNEL,
                                                             {hit->time, hit->time},
                                                             hit->pid,
                                                             hit->tid,
                                                             names[tracepoints->look.suspect][i],
                                                             fields});
    }
}

uint64_t tracepoints_collect(struct tracepoints *tracepoints, struct journal *journal)
{
    uint64_t before = tracepoints->look.events;
    size_t each = MOST_WRITTEN / tracepoints->listeners.count;
    tracepoints->look.events = 0;
    memset(tracepoints->hits, 0, sizeof tracepoints->hits);
    vec_each (listener, &tracepoints->listeners) {
        for (size_t n = 0; n < each && event_ring_next(&listener->ring, &tracepoints->record); n++)
            write_hit(tracepoints, journal);
        event_ring_empty(&listener->ring);
        for (size_t i = 0; i < MOST_TRACEPOINTS; i++) {
            uint64_t hits;
            if (listener->events[i] < 0 || read(listener->events[i], &hits, sizeof hits) <= 0)
                continue;
            tracepoints->hits[i] += hits;
            tracepoints->look.events += hits;
        }
    }
    return (tracepoints->look.events - MIN(before, tracepoints->look.events)) * TOLL_OF_HIT;
}

static char *sum_up(const struct tracepoints *tracepoints)
{
    const struct journal_look *look = &tracepoints->look;
    char *outcome = NULL;
    size_t size;
    FILE *out = open_memstream(&outcome, &size);
    for (size_t i = 0; i < MOST_TRACEPOINTS; i++)
        if (tracepoints->hits[i])
            fprintf(out, "%s%s %.0f/s", ftell(out) ? ", " : "", names[look->suspect][i],
                    (double)tracepoints->hits[i] * (double)SECOND / (double)range_size(look->time));
    if (!look->events)
        fputs("none was hit", out);
    fclose(out);
    return outcome;
}

/* Closing a tracepoint's last event waits tens of milliseconds for the kernel. */
void tracepoints_finish(struct tracepoints *tracepoints, struct journal *journal)
{
    tracepoints->look.time.end = clock_now();
    AUTO(mem_drop) char *outcome = sum_up(tracepoints);
    tracepoints->look.outcome = outcome;
    tracepoints->look.cost = tracepoints->look.events * TOLL_OF_HIT;
    journal_add_look(journal, tracepoints->look);

    pthread_t closer;
    if (thread_start_without_signals(&closer, tracepoints_free, tracepoints))
        tracepoints_free(tracepoints);
    else
        pthread_detach(closer);
}
