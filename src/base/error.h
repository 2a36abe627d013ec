/* Errors that say what failed and what to do about it.
 * A function that can fail returns NULL or an error, which its caller then owns.
 * Only the command line prints them. */
#pragma once

#include "base/core.h"

struct error {
    int number;    /* the errno behind it, or 0 */
    char *message; /* the cause; may hold text from a target or a file */
    char *remedy;  /* NULL if there is no advice to give */
};

#define ERROR_MAKER MUST_USE __attribute__((returns_nonnull))

ERROR_MAKER PRINTF_LIKE(1, 2) struct error *fail(const char *format, ...);

/* Like fail, with errno's description after the message. */
ERROR_MAKER PRINTF_LIKE(1, 2) struct error *fail_errno(const char *format, ...);

/* Sets the remedy: return advise(fail("..."), "..."). */
ERROR_MAKER PRINTF_LIKE(2, 3) struct error *advise(struct error *error, const char *format, ...);

void error_free(struct error *error);
void error_drop(struct error **error);

/* Whether a call went well, where the reason does not matter. */
static inline bool succeeded(struct error *error)
{
    bool success = !error;
    error_free(error);
    return success;
}

#define TRY(call)                      \
    do {                               \
        struct error *error_ = (call); \
        if (error_)                    \
            return error_;             \
    } while (0)
