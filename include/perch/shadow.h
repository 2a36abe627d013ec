/* Shadow memory: bytes of a tool's that stand for each byte of a process's address space.
 *
 * A shadow is private to its process, and zero at first. It takes room as it is written. It becomes
 * zero again where the process maps or unmaps memory, and moves with mremap, if those calls are
 * made in a window. The shadow of a range is contiguous, unless that crosses a multiple of 4 GiB.
 * Addresses at which nothing is mapped share theirs. */
#ifndef PERCH_SHADOW_H
#define PERCH_SHADOW_H

#include <perch/code.h>

typedef uint64_t perch_shadow_id;

/* For perch_tool_start: so many bytes of shadow for each aligned granule of so many. Both are
 * powers of two up to 64, and neither is more than eight times the other. A run can have four
 * shadows. */
PERCH_API perch_shadow_id perch_shadow_new(size_t bytes, size_t granule);

/* Where the shadow of the granule at that address is, for operations.
 *
 * Those with such a value may leave the flags changed, where the program overwrites them before it
 * reads them. Filling or storing a constant there is quick, and so is diverting on a load from
 * there, perhaps masked. They are quicker still while they keep to one base register. */
PERCH_API const struct perch_value *perch_shadow_address(perch_shadow_id shadow,
                                                         const struct perch_value *address);

/* The same for handlers. */
PERCH_ACCESSOR void *perch_shadow(const struct perch_state *state, perch_shadow_id shadow,
                                  perch_addr address)
{
    uint64_t distance = state->shadow_tables[(shadow & 3) << 16 | (address >> 32 & 0xffff)];
    uint64_t offset = address << 8 >> 8 >> (shadow >> 8 & 7) << (shadow >> 16 & 7);
    return (void *)(offset + distance); // NOLINT(performance-no-int-to-ptr)
}

/* For handlers: zeroes the shadow of the whole granules in a range, and gives its pages back. */
PERCH_API void perch_shadow_clear(struct perch_state *state, perch_shadow_id shadow,
                                  perch_addr address, size_t size);

/* For callbacks. The range is the program's, and of whole granules. False if they fail. */
PERCH_API bool perch_shadow_read(const struct perch_process *process, perch_shadow_id shadow,
                                 perch_addr address, size_t size, void *out);
PERCH_API bool perch_shadow_write(const struct perch_process *process, perch_shadow_id shadow,
                                  perch_addr address, size_t size, const void *bytes);

/* Visits in order the stretches of the program's data that it may have written, or with a shadow
 * those whose shadow has been touched. It leaves out devices. `visit` returns whether to go on. */
PERCH_API void perch_process_memory(const struct perch_process *process,
                                    perch_shadow_id shadow_or_0,
                                    bool (*visit)(perch_addr start, perch_addr end, void *),
                                    void *context);

#endif
