/* The program that has started perch through libperch, if one has. */
#pragma once

#include "base/error.h"

struct progress;

void caller_connect(void);

/* These two return false if there is no caller. The error may be NULL. */
bool caller_take_outcome(const struct error *error);
bool caller_take_warning(const char *text);

/* Also ends the recording if the caller has died. */
void caller_update(const struct progress *progress);
