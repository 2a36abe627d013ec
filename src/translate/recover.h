/* Between a thread's state in the cache and its native state. */
#pragma once

#include "cache/cache.h"

/* The recovery tables, through the controller's own mapping or through the target's memory. */
struct recovery_tables {
    const struct runtime_geometry *geometry;
    struct image_memory memory;
};

struct recovery_tables recovery_tables_of(const struct cache *cache);

/* False if the address is not in the cache's code. */
bool recovery_find(const struct recovery_tables *tables, addr_t address, struct point *out);

struct recovery {
    struct regs regs;
    addr_t cursor; /* past the last step of a branch that was made */
    uint64_t countdown;
    bool call_has_returned;      /* the system call in regs did so by itself, before the stop */
    uint32_t has_parked_vectors; /* as in the slot */

    /* The stack should hold this return address. */
    addr_t return_at; /* or 0 */
    addr_t return_address;
    bool call_is_half_made; /* else the word is dead, and only its looks matter */
};

/* Works out the native state. It changes nothing. */
struct recovery recover(const struct point *point, const struct slot *slot,
                        const struct regs *regs);

/* Whether a fault at the point is one that the native instruction would have had. */
bool point_is_programs_own(const struct point *point);

/* Makes the native state the stopped thread's. If perch dies on the way, the thread is either
 * whole in the cache or whole outside. `finish_call` is that routine's address. */
void recovery_commit(const struct process *process, pid_t tid, addr_t slot, addr_t finish_call,
                     const struct recovery *recovery);

/* The other way: parks native registers in the slot, and returns those to enter the cache with. */
struct regs regs_for_cache(const struct regs *native, struct slot *slot, addr_t slot_address,
                           addr_t cursor, addr_t destination);
