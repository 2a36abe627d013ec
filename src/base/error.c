#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

PRINTF_LIKE(1, 0) static char *format_list(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    return text;
}

struct error *fail(const char *format, ...)
{
    struct error *error = NEW(struct error);
    va_list arguments;
    va_start(arguments, format);
    error->message = format_list(format, arguments);
    va_end(arguments);
    return error;
}

struct error *fail_errno(const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    AUTO(mem_drop) char *what = format_list(format, arguments);
    va_end(arguments);

    struct error *error = fail("%s: %s", what, strerror(number));
    error->number = number;
    return error;
}

struct error *advise(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    free(error->remedy);
    error->remedy = format_list(format, arguments);
    va_end(arguments);
    return error;
}

void error_free(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->remedy);
    free(error);
}

void error_drop(struct error **error)
{
    error_free(TAKE(*error));
}
