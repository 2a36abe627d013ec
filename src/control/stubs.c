#include "control/stubs.h"

#include "control/visit.h"
#include "target/padding.h"

/* A thread that runs has left any system call by the time it stops. */
static bool locate(const struct process *process, pid_t tid, struct position *out)
{
    struct stop stop;
    struct regs regs;
    if (process_thread_position(process, tid, out))
        return true;
    if (!visit_begin(process, tid))
        return false;
    bool is_alive = visit_await(process, tid, &stop, &regs);
    if (is_alive)
        *out = (struct position){regs.gpr[arch->sp], regs.pc};
    visit_end(process, stop);
    return is_alive;
}

/* A signal may have come while the thread was in a stub. Then the handler's frame points there. */
static void keep_stubs_of(const struct process *process, struct position position,
                          struct padding *unneeded)
{
    for (size_t i = unneeded->stubs.count; i--;) {
        addr_t start = unneeded->stubs.items[i];
        struct range stub = {start, start + INJECTION_STUB_SIZE};
        if (range_has(stub, position.pc) || process_stack_points_into(process, position.sp, stub))
            vec_remove(&unneeded->stubs, i);
    }
}

/* Returns whether none is left. */
static bool retire_once(const struct process *process, const struct maps *maps)
{
    AUTO(padding_free) struct padding padding = padding_survey(process, maps);
    AUTO(tid_list_free) tid_list tids = {0};
    size_t count = padding.stubs.count;
    if (!count)
        return true;
    padding_disarm(process, &padding);
    process_list_threads(process, &tids);
    vec_each (tid, &tids) {
        struct position position;
        if (locate(process, *tid, &position))
            keep_stubs_of(process, position, &padding);
        else if (!process_thread_is_dead(process, *tid))
            return false;
    }
    vec_each (stub, &padding.stubs)
        padding_erase(process, *stub);
    return padding.stubs.count == count;
}

void stubs_retire(const struct process *process, const struct maps *maps)
{
    for (uint64_t pause = 0; !retire_once(process, maps) && visit_pause(&pause);)
        continue;
}
