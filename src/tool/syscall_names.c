#include "base/core.h"

#include <perch/tool.h>
#include <sys/syscall.h>

static const char *const names[] = {
#define SYSCALL(name) [__NR_##name] = #name,
#include "syscall_names.inc"
};

const char *perch_cpu(void)
{
    return PERCH_CPU;
}

const char *perch_syscall_name(uint64_t number)
{
    return number < COUNT_OF(names) ? names[number] : NULL;
}
