/* Passes over the intermediate form. Each reads one list and appends to another. */
#pragma once

#include "arch/emitter.h"

/* Applies the passes of an instrumentation version to the list. `spare` is working memory. */
void passes_run(enum version version, bool bursts, ir_list *list, ir_list *spare);
