#include "cache/owner.h"

#include "cache/geometry.h"

#include <linux/futex.h>
#include <unistd.h>

static struct robust_list_head head = {
    .list.next = &head.list,
    .futex_offset = sizeof(struct robust_list) + offsetof(struct runtime_config, owner),
};

static struct robust_list *entry_of(struct runtime_config *config)
{
    return (struct robust_list *)config - 1;
}

/* The file is aligned for huge pages, with one ordinary page below it. */
static uint8_t *reserve(size_t size)
{
    size_t page = (size_t)getpagesize();
    uint8_t *room =
        mmap(NULL, HUGE_PAGE_SIZE + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    size_t before = align_up((uintptr_t)room + page, HUGE_PAGE_SIZE) - page - (uintptr_t)room;
    munmap(room, before);
    munmap(room + before + page + size, HUGE_PAGE_SIZE - page - before);
    return room + before;
}

struct runtime_config *owner_map(int fd, size_t size)
{
    size_t page = (size_t)getpagesize();
    uint8_t *room = reserve(size);
    if (!room)
        return NULL;
    struct runtime_config *config =
        mmap(room + page, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0);
    if (config == MAP_FAILED || mprotect(room, page, PROT_READ | PROT_WRITE)) {
        munmap(room, page + size);
        return NULL;
    }

    entry_of(config)->next = head.list.next;
    atomic_signal_fence(memory_order_release);
    head.list.next = entry_of(config);
    syscall(SYS_set_robust_list, &head, sizeof head);
    config->owner = (uint32_t)gettid();
    return config;
}

void owner_unmap(struct runtime_config *config, size_t size)
{
    size_t page = (size_t)getpagesize();
    config->owner = FUTEX_OWNER_DIED;
    struct robust_list *before = &head.list;
    while (before->next != entry_of(config))
        before = before->next;
    before->next = entry_of(config)->next;
    munmap((uint8_t *)config - page, page + size);
}
