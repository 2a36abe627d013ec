/* The options of a built-in tool. */
#pragma once

#include <perch/tool.h>

/* A bad value ends the run. A text or a duration that is not given is NULL or 0. */
bool option_flag(const char *name);
const char *option_text(const char *name);
uint64_t option_number(const char *name, uint64_t usual, uint64_t most);
uint64_t option_duration(const char *name);
