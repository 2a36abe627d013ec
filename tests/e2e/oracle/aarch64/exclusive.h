/* Every step clears the exclusive monitor, so that a store-exclusive would never succeed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

static inline bool is_store_exclusive(uint32_t word)
{
    return (word & 0x3fe00000) == 0x08000000 || (word & 0xbfe00000) == 0x88200000;
}

/* Call it after each step. It makes such a store by hand, if the memory still has what the thread
 * loaded from it. */
void exclusive_finish_step(pid_t tid, uint32_t word);
