/* The fields of /proc/PID/stat. */
#pragma once

#include "base/core.h"

#include <stdlib.h>
#include <string.h>

/* Fields count from 1. The second is the name in brackets, and may hold anything. */
enum stat_field {
    STAT_PARENT = 4,
    STAT_SESSION = 6,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_SIZE = 23,
    STAT_CODE_START = 26,
};

static inline uint64_t stat_number(const char *stat, enum stat_field wanted)
{
    const char *before = strrchr(stat, ')');
    for (unsigned field = 2; before && field < wanted; field++)
        before = strchr(before + 1, ' ');
    return before ? strtoull(before, NULL, 10) : 0;
}
