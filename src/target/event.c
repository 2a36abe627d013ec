#include "target/event.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int event_open(struct perf_event_attr *attributes, pid_t tid)
{
    attributes->size = sizeof *attributes;
    return (int)syscall(SYS_perf_event_open, attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

bool event_ring_map(struct event_ring *ring, int event, size_t size)
{
    void *page =
        mmap(NULL, (size_t)getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    if (page != MAP_FAILED)
        *ring = (struct event_ring){page, size, 0};
    return page != MAP_FAILED;
}

void event_ring_unmap(struct event_ring *ring)
{
    if (ring->page)
        munmap(TAKE(ring->page), (size_t)getpagesize() + ring->size);
}

static void copy_out(const struct event_ring *ring, void *out, size_t size)
{
    const uint8_t *data = (const uint8_t *)ring->page + getpagesize();
    size_t offset = ring->page->data_tail & (ring->size - 1);
    size_t first = MIN(size, ring->size - offset);
    memcpy(mempcpy(out, data + offset, first), data, size - first);
}

bool event_ring_next(struct event_ring *ring, union event_record *out)
{
    struct perf_event_mmap_page *page = ring->page;
    while (page && page->data_tail < __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE)) {
        copy_out(ring, out, sizeof out->header);
        bool is_sample = out->header.type == PERF_RECORD_SAMPLE;
        copy_out(ring, out, out->header.size);
        if (out->header.type == PERF_RECORD_LOST)
            ring->lost += out->words[2];
        __atomic_store_n(&page->data_tail, page->data_tail + out->header.size, __ATOMIC_RELEASE);
        if (is_sample)
            return true;
    }
    return false;
}

void event_ring_empty(struct event_ring *ring)
{
    if (ring->page)
        __atomic_store_n(&ring->page->data_tail,
                         __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE),
                         __ATOMIC_RELEASE);
}
