/* Tells a target whether the tracing thread lives: a robust futex in each code file, which the
 * kernel marks at that thread's death.
 *
 * The kernel's list has one distance from every entry to its futex. So an entry lies just below
 * its code file, in a page that the target cannot see. */
#pragma once

#include "runtime/abi.h"

/* The kernel follows the list no further. */
enum {
    MAX_OWNED_FILES = 2048
};

/* Maps a code file, and makes the calling thread its owner. NULL on failure, with errno. */
struct runtime_config *owner_map(int fd, size_t size);

/* To the target, its controller is dead from now on. */
void owner_unmap(struct runtime_config *config, size_t size);
