/* Stands in for a controller that dies half way: the linker sends every write to a thread's
 * registers or memory through here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Lets so many writes through, and drops the rest. */
void mortal_die_after(size_t writes);

/* Lets all through again. Returns whether any was dropped. */
bool mortal_revive(void);
