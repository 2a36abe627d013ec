#include "control/budget.h"

#include "target/cgroup.h"

/* What the controller grows to, with a large program and a file that falls behind. */
#define OWN_MEMORY MIB(96)
#define RESERVE MIB(32)

uint64_t budget_address_space(const struct process *process, uint64_t held)
{
    uint64_t limit = process_limit(process, "address space");
    struct thread_status status;
    if (!limit || !process_thread_status(process, process_live_thread(process), &status))
        return INT64_MAX;
    return (limit - MIN(limit, status.mapped_bytes - MIN(held, status.mapped_bytes))) / 4;
}

struct budget budget_of(const struct process *process)
{
    uint64_t spare = cgroup_spare_memory(process, OWN_MEMORY);
    return (struct budget){budget_address_space(process, 0),
                           spare == NO_MEMORY_LIMIT ? spare : spare / 2};
}

bool budget_is_exhausted(const struct process *process, uint64_t memory)
{
    return memory != NO_MEMORY_LIMIT && cgroup_spare_memory(process, 0) < MIN(memory / 2, RESERVE);
}
