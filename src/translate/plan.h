/* Chooses which registers a region lends to perch. */
#pragma once

#include "arch/ir.h"

/* The standard layout, unless the region's own use of those registers makes another cheaper. */
struct layout plan_layout(const ir_list *list);
