/* The test ends at its first failure, and the kernel then kills the subject. */
#pragma once

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition, ...)                                  \
    do {                                                         \
        if (!(condition)) {                                      \
            fprintf(stderr, "FAIL %s:%d: ", __FILE__, __LINE__); \
            fprintf(stderr, __VA_ARGS__);                        \
            fputc('\n', stderr);                                 \
            exit(EXIT_FAILURE);                                  \
        }                                                        \
    } while (0)

static inline void require_success(struct error *error)
{
    REQUIRE(!error, "%s", error->message);
}
