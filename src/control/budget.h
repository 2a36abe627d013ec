/* How much perch may take in a process, leaving it most of what it has left. */
#pragma once

#include "cache/geometry.h"

/* `held` is the address space that perch has there now. */
uint64_t budget_address_space(const struct process *process, uint64_t held);

struct budget budget_of(const struct process *process);

/* Whether the process has come so near its memory limit that perch must leave. `memory` is what
 * the budget gave. */
bool budget_is_exhausted(const struct process *process, uint64_t memory);
