/* Chooses the registers that a region lends to perch. */
#pragma once

#include "arch/emitter.h"

/* `tool` is TOOL_NONE for a version that records nothing. */
struct layout plan_layout(const ir_list *list, enum tool tool);
