#include "counts.h"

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

const char *counts_difference(struct counts *counts, const struct moment *now,
                              struct counts_view view)
{
    if (!follow_marks(counts, now, view))
        return "the ring has a wrong mark";
    bool was_counting = counts->is_counting;
    size_t corrections = counts->tally.corrections.count;
    counts_end(counts, now, view.point, view.scratch);
    tally_read_pairs(&counts->tally, view.slot);
    count_list edges = flow_solve(&counts->flow, view.modules, &counts->tally, view.counters,
                                  slot_counters(view.slot));
    uint64_t left = counts->checksum;
    vec_each (edge, &edges)
        left -= edge->count * reference_edge_hash(edge->from, edge->to, edge->kind);
    vec_free(&edges);

    counts->tally.corrections.count = corrections;
    set_counting(counts, was_counting, now);
    return left ? "the counts are wrong" : NULL;
}

void counts_free(struct counts *counts)
{
    tally_free(&counts->tally);
    flow_free(&counts->flow);
}
