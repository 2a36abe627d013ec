/* Usage: faults list | twins | forked | NAME. `forked` runs each faulty one in a child. */
#include "faults.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct fault {
    const char *name;
    const char *kinds;
    void (*program)(bool is_faulty);
} faults[256];

static size_t count;

void fault_register(const char *name, const char *kinds, void (*program)(bool is_faulty))
{
    faults[count++] = (struct fault){name, kinds, program};
}

void *hide(const void *pointer)
{
    return (void *)pointer;
}

size_t hide_size(size_t size)
{
    return size;
}

void act(void)
{
}

/* Or what is left on the stack and in registers would decide which blocks are lost. */
__attribute__((noinline, zero_call_used_regs("all"))) static void run(const struct fault *fault,
                                                                      bool is_faulty)
{
    fault->program(is_faulty);
    explicit_bzero(__builtin_alloca(hide_size(8192)), 8192);
}

int main(int argc, char **argv)
{
    const char *choice = argc > 1 ? argv[1] : "list";
    for (const struct fault *fault = faults; fault < faults + count; fault++) {
        pid_t child = strcmp(choice, "forked") ? -1 : fork();
        if (!child || !strcmp(choice, fault->name)) {
            run(fault, true);
            return 0;
        }
        if (child > 0)
            dprintf(STDOUT_FILENO, "%s %d\n", fault->name, waitpid(child, NULL, 0));
        else if (!strcmp(choice, "twins"))
            run(fault, false);
        else if (!strcmp(choice, "list"))
            printf("%s %s\n", fault->name, fault->kinds);
    }
    return 0;
}
