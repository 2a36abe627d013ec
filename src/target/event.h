/* A perf event of one thread, and the ring that the kernel writes its samples to. */
#pragma once

#include "base/core.h"

#include <linux/perf_event.h>
#include <sys/types.h>

/* Returns a descriptor, or -1 with errno. */
int event_open(struct perf_event_attr *attributes, pid_t tid);

/* All zero is not mapped. */
struct event_ring {
    struct perf_event_mmap_page *page;
    size_t size;
    uint64_t lost; /* samples for which it had no room, as far as it has been read */
};

/* The size is a power of two, and at least 64 KiB, which is the largest page. */
MUST_USE bool event_ring_map(struct event_ring *ring, int event, size_t size);
void event_ring_unmap(struct event_ring *ring);

union event_record {
    struct perf_event_header header;
    uint64_t words[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

/* Takes the next sample out, and drops all other records before it. */
bool event_ring_next(struct event_ring *ring, union event_record *out);

void event_ring_empty(struct event_ring *ring);
