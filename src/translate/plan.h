/* Chooses the registers that a region lends to perch. */
#pragma once

#include "arch/emitter.h"

struct layout plan_layout(const ir_list *list, enum tool tool, enum version version);
