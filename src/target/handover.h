/* Gives the target one of perch's descriptors, through a pair of sockets that it makes. */
#pragma once

#include "target/inject.h"

/* In writable memory of perch's in the target; all zero before. It also tells a rescuer which
 * sockets may be open. */
enum {
    HANDOVER_SIZE = 256
};

MUST_USE struct error *handover_descriptor(struct injection *injection, addr_t memory, int fd,
                                           int64_t *remote);

/* Returns how many of the sockets are still open. */
size_t handover_leftovers(const struct process *process, addr_t memory, int32_t out[2]);
