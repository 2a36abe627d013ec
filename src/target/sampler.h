/* Finds code that a process runs, without stopping it: where its threads are, and the words on
 * their stacks that point into code. Some of those are no return addresses. */
#pragma once

#include "base/map.h"
#include "target/maps.h"

struct sampler;

/* Running threads are sampled with perf events, if the kernel allows. Blocked ones always are. */
struct sampler *sampler_start(const struct process *process, const struct maps *maps);
void sampler_free(struct sampler *sampler);

/* Takes in the samples so far. Call it every few milliseconds. Returns how many there have been. */
size_t sampler_collect(struct sampler *sampler);

/* How often each address was seen. */
const struct map *sampler_addresses(const struct sampler *sampler);
