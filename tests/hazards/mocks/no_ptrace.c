/* Preloaded into perch, this ends it at its first use of ptrace. */
#include <err.h>
#include <sys/ptrace.h>

long ptrace(enum __ptrace_request request, ...)
{
    errx(99, "ptrace request %#x", request);
}
