/* Counts faults, and tells the controller of each new one. */
#include "checker.h"

#define LONGEST_SEARCH (UINT64_C(64) << 20)

PERCH_HANDLER struct found_block block_near(const struct perch_state *state, perch_addr address,
                                            uint64_t distance)
{
    perch_shadow_id index = ground_of(state)->index;
    struct found_block before = index_search(state, index, address, distance);
    struct found_block after = index_search(state, index, address + LEADING_ZONE, INDEX_GRANULE);
    perch_addr end = before.start + before.block.size;
    if (after.start > address && (!before.start || address >= end + LEADING_ZONE))
        return after;
    return before.start && address < end + RED_ZONE ? before : (struct found_block){0};
}

/* NULL if all are taken. */
PERCH_HANDLER static struct tally *tally_for(struct checked_process *process, uint64_t key)
{
    for (uint64_t step = 0; step < MOST_COMPLAINTS; step++) {
        struct tally *tally =
            &process
                 ->tallies[((key * UINT64_C(0x9e3779b97f4a7c15) >> 40) + step) % MOST_COMPLAINTS];
        uint64_t found = tally->key;
        if (found == key ||
            (!found && (atomic_compare_exchange_strong(&tally->key, &found, key) || found == key)))
            return tally;
    }
    return NULL;
}

/* A guest's blocks lie in what counts as free. Each place is forgiven once and for all. */
PERCH_HANDLER static bool may_be_guests(const struct perch_state *state, struct complaint complaint)
{
    bool is_access = complaint.fault <= FAULT_WRITE;
    if (!is_access && complaint.fault != FAULT_PARAMETER_FORBIDDEN)
        return false;
    struct found_block near = block_near(state, complaint.address, NEARBY);
    if (near.start && near.start <= complaint.address)
        return false;
    marks_set(state, complaint.address, is_access ? complaint.size : 0, MARK_DEFINED);
    return true;
}

PERCH_HANDLER void complain(struct perch_state *state, struct complaint complaint)
{
    struct checked_process *process = process_of(state);
    if ((process->has_had_gap && complaint.fault != FAULT_FREE) ||
        (process->has_had_guest && may_be_guests(state, complaint)))
        return;
    complaint.stack = complaint.stack ?: depot_note(state, &process->depot);
    struct tally *tally = tally_for(process, (uint64_t)complaint.size << 32 | complaint.stack << 8 |
                                                 (complaint.fault + 1));
    if (!tally || tally->count++)
        return;
    complaint.tally = (uint32_t)(tally - process->tallies);
    if (complaint.address)
        complaint.near = block_near(state, complaint.address, LONGEST_SEARCH);
    if (complaint.near.block.state == BLOCK_FREED)
        complaint.freed_by = quarantine_stack_of(&process->quarantine, complaint.near.start);
    perch_emit(state, 0, &complaint, sizeof complaint);
}

PERCH_HANDLER void check_range(struct perch_state *state, enum fault fault, perch_addr start,
                               uint64_t size, uint32_t width)
{
    uint64_t offset = marks_find(state, start, size, (uint8_t)FORBIDDEN_BITS);
    if (offset < size)
        complain(state,
                 (struct complaint){fault, width, .address = start + offset / width * width});
}
