/* The tools that a user asks for. */
#pragma once

#include "base/vec.h"

struct tool_request {
    char *name;          /* of a built-in tool, or a path if it has a slash */
    VEC(char *) options; /* each NAME or NAME=VALUE */
};

typedef VEC(struct tool_request) tool_requests;
