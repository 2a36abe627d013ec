/* Preloaded to give a program the same time, process id and random bytes in every run. */
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum {
    FIXED_TIME = 1000000000,
    FIXED_PID = 1234,
};

time_t time(time_t *out)
{
    if (out)
        *out = FIXED_TIME;
    return FIXED_TIME;
}

int gettimeofday(struct timeval *restrict out, void *restrict zone)
{
    (void)zone;
    *out = (struct timeval){.tv_sec = FIXED_TIME};
    return 0;
}

pid_t getpid(void)
{
    return FIXED_PID;
}

int open64(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    if (strcmp(path, "/dev/urandom") == 0)
        path = "/dev/zero";
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}
