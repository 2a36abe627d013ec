#include "counts.h"

#include <xxhash.h>

static void set_counting(struct counts *counts, bool is_counting, const struct moment *now)
{
    if (counts->is_counting == is_counting)
        return;
    counts->is_counting = is_counting;
    counts->checksum += is_counting ? -now->edge_checksum : now->edge_checksum;
    tally_add_starts(&counts->tally, now->state.regs.pc, is_counting ? 1 : -1);
}

void counts_begin(struct counts *counts, const struct slot_handle *slot, const struct moment *now)
{
    counts->next_mark = slot->address + SLOT_RING;
    set_counting(counts, slot->shared->version == VERSION_RECORDING, now);
}

void counts_end(struct counts *counts, const struct moment *now, const struct point *point,
                addr_t scratch)
{
    tally_correct_stop(&counts->tally, point, now->state.regs.pc, scratch);
    set_counting(counts, false, now);
}

static bool follow_marks(struct counts *counts, const struct moment *now, struct counts_view view)
{
    for (; counts->next_mark < view.cursor; counts->next_mark += STEP_WIDE_SIZE) {
        const uint8_t *mark =
            (uint8_t *)view.slot->shared + (counts->next_mark - view.slot->address);
        uint64_t value;
        memcpy(&value, mark + 1, sizeof value);
        if (*mark >= MARK_PAIR_SITE && tally_follow_mark(&counts->tally, *mark, value))
            continue;
        if (value != now->state.regs.pc)
            return false;
        set_counting(counts, *mark == MARK_BURST_START, now);
    }
    return counts->next_mark == view.cursor;
}

#define HASH_OF(vec, seed) \
    XXH3_64bits_withSeed((vec).items, (vec).count * sizeof *(vec).items, seed)

static uint64_t hash_of_inputs(const struct tally *tally, struct counts_view view)
{
    uint64_t hash =
        XXH3_64bits(slot_counters(view.slot), view.counters->direct.count * sizeof(uint64_t));
    map_each (start, &tally->starts)
        hash = XXH3_64bits_withSeed(start, sizeof *start, hash);
    return HASH_OF(tally->corrections, HASH_OF(tally->pairs, hash));
}

/* Solving takes far longer than a step, and most steps change nothing that it reads. */
static uint64_t solved_checksum(struct counts *counts, struct counts_view view)
{
    uint64_t inputs = hash_of_inputs(&counts->tally, view);
    if (inputs == counts->solved.inputs)
        return counts->solved.checksum;
    count_list edges = flow_solve(&counts->flow, view.modules, &counts->tally, view.counters,
                                  slot_counters(view.slot));
    counts->solved = (struct solution){.inputs = inputs};
    vec_each (edge, &edges)
        counts->solved.checksum +=
            edge->count * reference_edge_hash(edge->from, edge->to, edge->kind);
    vec_free(&edges);
    return counts->solved.checksum;
}

const char *counts_difference(struct counts *counts, const struct moment *now,
                              struct counts_view view)
{
    if (!follow_marks(counts, now, view))
        return "the ring has a wrong mark";
    bool was_counting = counts->is_counting;
    size_t corrections = counts->tally.corrections.count;
    counts_end(counts, now, view.point, view.scratch);
    tally_read_pairs(&counts->tally, view.slot);
    bool are_right = solved_checksum(counts, view) == counts->checksum;

    counts->tally.corrections.count = corrections;
    set_counting(counts, was_counting, now);
    return are_right ? NULL : "the counts are wrong";
}

void counts_free(struct counts *counts)
{
    tally_free(&counts->tally);
    flow_free(&counts->flow);
}
