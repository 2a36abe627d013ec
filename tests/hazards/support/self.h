/* What a program can see of perch in /proc, so that it can pick its moment. */
#pragma once

#include <stdbool.h>

bool self_has_cache(void);
bool self_is_untraced(void);

/* The answer may be out of date at once, so a program must pass whichever it is. */
bool self_is_between_windows(void);
