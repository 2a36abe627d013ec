/* What a process's control groups do to it, in either version, mounted in the usual place. */
#pragma once

#include "target/process.h"

#define NO_MEMORY_LIMIT UINT64_MAX

/* How much more memory it can take before a limit kills it, with cached files counted as free.
 * `own_need` is taken off where a limit covers the calling process too. */
uint64_t cgroup_spare_memory(const struct process *process, uint64_t own_need);

bool cgroup_is_frozen(const struct process *process);
