/* What `record` and `run` do once they have read their options. */
#pragma once

#include "cli/options.h"

/* Runs the target in the engine, tells the user how it went, and returns the exit status. */
int engine_run(const struct options *options);
