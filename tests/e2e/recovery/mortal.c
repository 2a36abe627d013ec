#include "mortal.h"

#include "target/tracee.h"

__typeof__(tracee_set_regs) __real_tracee_set_regs, __wrap_tracee_set_regs;
__typeof__(process_write) __real_process_write, __wrap_process_write;

static size_t writes_left = SIZE_MAX;
static bool has_died;

void mortal_die_after(size_t writes)
{
    writes_left = writes;
    has_died = false;
}

bool mortal_revive(void)
{
    writes_left = SIZE_MAX;
    return has_died;
}

static bool lives_to_write(void)
{
    if (!writes_left) {
        has_died = true;
        return false;
    }
    writes_left--;
    return true;
}

bool __wrap_tracee_set_regs(pid_t tid, const struct regs *regs)
{
    return lives_to_write() && __real_tracee_set_regs(tid, regs);
}

bool __wrap_process_write(const struct process *process, addr_t address, const void *data,
                          size_t size)
{
    return lives_to_write() && __real_process_write(process, address, data, size);
}
