/* The shared objects of tools/, which the executable carries within it. */
#pragma once

#include "base/core.h"

struct builtin_tool {
    const char *name; /* NULL after the last */
    const uint8_t *start;
    const uint8_t *end;
};

extern const struct builtin_tool builtin_tools[];
