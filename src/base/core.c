#include "base/core.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *allocated(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

void *mem_zeroed(size_t count, size_t size)
{
    return allocated(calloc(MAX(count, 1), size));
}

void *mem_resize(void *memory, size_t count, size_t size)
{
    return allocated(reallocarray(memory, MAX(count, 1), size));
}

char *text_copy(const char *text)
{
    return allocated(strdup(text));
}

char *text_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return allocated(length < 0 ? NULL : text);
}

void mem_drop(void *pointer_to_pointer)
{
    void *memory;
    memcpy(&memory, pointer_to_pointer, sizeof memory);
    free(memory);
}

void fd_drop(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
