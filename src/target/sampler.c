#include "target/sampler.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "target/event.h"

enum {
    MOST_THREADS = 64,
    STACK_BYTES = 8192,
    RING_SIZE = 512 << 10,
    MOST_ADDRESSES = 1 << 16,
};

struct sampler {
    VEC(struct range) code;
    VEC(struct event_ring) rings;
    struct map addresses;
    size_t samples;
    union event_record record;
};

/* As the attributes below have the kernel write it. */
struct sample {
    struct perf_event_header header;
    addr_t pc;
    uint64_t stack_size;
    addr_t stack[STACK_BYTES / sizeof(addr_t)];
    uint64_t stack_used;
};

static int compare_with_range(const void *address, const void *range)
{
    addr_t wanted = *(const addr_t *)address;
    const struct range *within = range;
    return (wanted >= within->end) - (wanted < within->start);
}

static void note(struct sampler *sampler, const addr_t *words, size_t count)
{
    struct range all = {sampler->code.items[0].start, vec_last(&sampler->code)->end};
    for (const addr_t *word = words; word < words + count; word++)
        if (range_has(all, *word) && sampler->addresses.count < MOST_ADDRESSES &&
            bsearch(word, sampler->code.items, sampler->code.count, sizeof all, compare_with_range))
            map_set(&sampler->addresses, *word, map_get(&sampler->addresses, *word) + 1);
}

/* The mapping keeps the event alive. */
static void watch(struct sampler *sampler, pid_t tid)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = 100 * MICROSECOND,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_STACK_USER,
        .sample_stack_user = STACK_BYTES,
        .exclude_kernel = true,
        .exclude_hv = true,
    };
    AUTO(fd_drop) int fd = event_open(&attributes, tid);
    struct event_ring ring;
    if (event_ring_map(&ring, fd, RING_SIZE))
        vec_push(&sampler->rings, ring);
}

static void look_at_blocked(struct sampler *sampler, const struct process *process,
                            const struct maps *maps, pid_t tid)
{
    struct position position;
    addr_t stack[(size_t)2 * STACK_BYTES / sizeof(addr_t)];
    if (!process_thread_position(process, tid, &position))
        return;
    note(sampler, &position.pc, 1);
    note(sampler, stack, maps_read_stack(process, maps, position.sp, stack, COUNT_OF(stack)));
}

/* A server's workers are usually its newest threads. */
struct sampler *sampler_start(const struct process *process, const struct maps *maps)
{
    struct sampler *sampler = NEW(struct sampler);
    AUTO(tid_list_free) tid_list tids = {0};
    vec_each (mapping, &maps->list)
        if (mapping->executable && mapping->inode && !mapping->shared)
            vec_push(&sampler->code, mapping->range);
    if (sampler->code.count)
        process_list_threads(process, &tids);
    for (size_t i = tids.count - MIN(tids.count, MOST_THREADS); i < tids.count; i++) {
        look_at_blocked(sampler, process, maps, tids.items[i]);
        watch(sampler, tids.items[i]);
    }
    return sampler;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    vec_each (ring, &sampler->rings)
        event_ring_unmap(ring);
    vec_free(&sampler->rings);
    vec_free(&sampler->code);
    map_free(&sampler->addresses);
    free(sampler);
}

static void read_ring(struct sampler *sampler, struct event_ring *ring)
{
    const struct sample *sample = (const struct sample *)&sampler->record;
    while (event_ring_next(ring, &sampler->record)) {
        if (sample->header.size != sizeof *sample)
            continue;
        note(sampler, &sample->pc, 1);
        note(sampler, sample->stack, MIN(sample->stack_used, STACK_BYTES) / sizeof(addr_t));
        sampler->samples++;
    }
}

size_t sampler_collect(struct sampler *sampler)
{
    vec_each (ring, &sampler->rings)
        read_ring(sampler, ring);
    return sampler->samples;
}

const struct map *sampler_addresses(const struct sampler *sampler)
{
    return &sampler->addresses;
}
