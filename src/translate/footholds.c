#include "translate/internal.h"

#include <xxhash.h>

static const struct progress_mark *mark_in(const progress_marks *marks, addr_t address)
{
    const struct progress_mark *found = NULL;
    for (size_t low = 0, high = marks->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (marks->items[middle].address <= address) {
            found = &marks->items[middle];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

bool foothold_find(const struct translator *t, addr_t address, addr_t pc, struct foothold *out)
{
    for (size_t i = 0; i < (size_t)MAX_SEGMENTS * SECTIONS; i++) {
        const progress_marks *marks = &t->marks[i / SECTIONS][i % SECTIONS];
        if (!marks->count || address < marks->items[0].address ||
            address >= vec_last(marks)->address)
            continue;
        const struct progress_mark *mark = mark_in(marks, address);
        uint64_t offset = pc - copy_pc(mark->block);
        *out = (struct foothold){mark->block, pc, 0, false};
        if (offset == mark->offset) {
            out->is_in_statement = address - mark->address < mark->statement_size;
            out->done = mark->done + (mark->statement_size && !out->is_in_statement);
        }
        return offset < mark->block_size;
    }
    return false;
}

void foothold_stand_apart(ir_list *list, addr_t address)
{
    list->items[0].pc = list->items[0].target = list->items[1].pc = address;
    for (struct ir_op *op = list->items + 2; op <= vec_last(list); op++)
        if (ir_is_jump(op) && op->number == 0)
            op->number = NO_BLOCK;
}

bool foothold_cut(ir_list *list, struct foothold at)
{
    struct ir_op *first = list->items + 2;
    struct ir_op *end = list->items + list->count;
    struct ir_op *op = first;
    while (op < end && op->kind != IR_BLOCK && op->pc != at.pc)
        op++;
    while (op < end && op->kind == IR_STATEMENT && op->number < at.done)
        op++;
    if (op >= end || !(op->insn || op->statement) || (op->insn && op->insn->is_in_sequence))
        return false;
    memmove(first, op, (size_t)(end - op) * sizeof *op);
    list->count -= (size_t)(op - first);
    list->items[1].is_copied = true;
    foothold_stand_apart(list, at.pc);
    return true;
}

struct translation foothold_resume(struct translator *t, enum version version, struct foothold at)
{
    const uint64_t words[] = {at.block, at.pc, at.done, version};
    uint64_t key = XXH3_64bits(words, sizeof words);
    if (t->remainders_epoch != t->epoch)
        map_clear(&t->remainders);
    t->remainders_epoch = t->epoch;

    struct module *module = modules_find(t->modules, copy_pc(at.block));
    if (module && module->is_generated && generated_prepare(t, module, copy_pc(at.block)))
        return translator_resume(t, version, at.pc);
    addr_t address = map_get(&t->remainders, key);
    if (!address && module)
        address = region_translate_remainder(t, module, version, at);
    if (!address)
        return translator_resume(t, version, at.pc);
    map_set(&t->remainders, key, address);
    return (struct translation){.address = address};
}
