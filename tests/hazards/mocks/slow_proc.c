/* Preloaded into perch, this holds it up before it opens a process's memory or mappings, as a busy
 * machine may. */
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int openat64(int directory, const char *path, int flags, ...);

int openat64(int directory, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    unsigned mode = va_arg(arguments, unsigned);
    va_end(arguments);

    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long dice = now.tv_nsec / 64;
    if ((strstr(path, "maps") || strstr(path, "/mem")) && dice % 2)
        usleep((useconds_t)(dice % 20000));
    return (int)syscall(SYS_openat, directory, path, flags, mode);
}
