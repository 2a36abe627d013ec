/* Test programs check their own results, and exit with 1 at the first that is wrong. */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* A function that is really called, under its own name, whatever the optimiser knows. */
#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((noinline))
#endif

__attribute__((noreturn)) static inline void check_failed(const char *file, int line,
                                                          const char *condition)
{
    dprintf(STDERR_FILENO, "%s:%d: failed: %s (errno: %s)\n", file, line, condition,
            strerror(errno));
    _exit(1);
}
