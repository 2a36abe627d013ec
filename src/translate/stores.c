/* Puts the screen in front of a list's stores. */
#include "translate/internal.h"

enum {
    WIDEST_GROUP = 64, /* any code between its stores would count as hit */
    LONGEST_GAP = 6,   /* instructions between them */
    LONGEST_PROLOGUE = 8,
};

/* Stores in a row that share one look at the screen. */
struct group {
    struct store *store; /* NULL if none is open */
    const struct ir_op *last;
};

static const struct insn *insn_run_by(const struct ir_op *op)
{
    if (op->kind == IR_SUBSTITUTE)
        return op->statement ? op->statement->insn : NULL;
    return op->kind == IR_COPY && !op->insn->is_in_sequence ? op->insn : NULL;
}

static bool is_simple(const struct store *store)
{
    return store->extent == EXTENT_FIXED && store->index == NO_REGISTER;
}

/* Whether its first two uses of the stack pointer save the frame pointer and set that. */
static bool has_frame_pointer(struct translator *t, struct module *module, addr_t function)
{
    const regset_t sp = reg_bit(arch->sp);
    const regset_t fp = reg_bit(arch->frame_pointer);
    bool is_saved = false;
    struct insn insn = {.pc = function};
    for (int i = 0; i < LONGEST_PROLOGUE && !insn.branch; i++) {
        struct insn_view view;
        module_decode(t->modules, module, insn_end(&insn), &insn);
        arch->isa->view(&insn, &view);
        if (is_saved && view.reads & sp)
            return view.reads == sp && view.writes == fp && !view.operand_count;
        if (view.reads & sp && !(view.reads & fp && view.operands[0].writes))
            return false;
        is_saved |= view.reads & sp;
    }
    return false;
}

/* Assembly may have no unwind table of its own, or borrow the register. */
static bool repurposes_frame_pointer(const ir_list *list)
{
    vec_each (op, list) {
        struct insn_view view;
        if (op->kind != IR_COPY || !(op->insn->writes & reg_bit(arch->frame_pointer)))
            continue;
        arch->isa->view(op->insn, &view);
        if (view.writes & reg_bit(arch->frame_pointer) && !(view.reads & reg_bit(arch->sp)))
            return true;
    }
    return false;
}

struct frame {
    struct module *module; /* NULL if no frame pointer is to be trusted */
    struct range function; /* the last that was asked about */
    bool has_pointer;
};

/* A process that is seen to have a stack in executable memory is not screened at all. */
static bool is_on_stack(struct translator *t, struct frame *frame, const struct store *store,
                        addr_t pc)
{
    if (!is_simple(store) || store->base != arch->frame_pointer)
        return is_simple(store) && store->base == arch->sp;
    if (frame->module && !range_has(frame->function, pc)) {
        frame->function = image_function_at(&frame->module->layout, pc);
        frame->has_pointer = range_has(frame->module->mapping.range, frame->function.start) &&
                             has_frame_pointer(t, frame->module, frame->function.start);
    }
    return frame->has_pointer;
}

static bool keeps_register(const struct ir_op *from, const struct ir_op *to, unsigned reg)
{
    for (const struct ir_op *op = from; op < to; op++) {
        struct insn_view view;
        if (op->kind != IR_COPY || op->insn->sequence_rest)
            return false;
        arch->isa->view(op->insn, &view);
        if (view.writes & reg_bit(reg))
            return false;
    }
    return true;
}

static bool join(const struct group *group, const struct ir_op *op, const struct store *next)
{
    struct store *store = group->store;
    if (!store || !is_simple(store) || !is_simple(next) || store->base != next->base ||
        op - group->last > LONGEST_GAP + 1)
        return false;
    int64_t distance = (int64_t)(next->displacement - store->displacement);
    int64_t start = MIN(distance, 0);
    int64_t size = MAX(distance + next->size, store->size) - start;
    if (size > WIDEST_GROUP || !keeps_register(group->last, op, store->base))
        return false;
    store->displacement += (uint64_t)start;
    store->size = (uint16_t)size;
    return true;
}

/* The screen comes after an instruction's statements, which may change its registers. */
void stores_screen(struct translator *t, struct module *module)
{
    ir_list *out = &t->spare_list;
    struct group group = {0};
    bool has_frames = !module->is_generated && !repurposes_frame_pointer(&t->list);
    struct frame frame = {.module = has_frames ? module : NULL};
    out->count = t->stores.count = 0;
    vec_reserve(&t->stores, t->list.count);
    vec_each (op, &t->list) {
        const struct insn *insn = insn_run_by(op);
        struct store store;
        if (insn && cpu_find_store(insn, &store) && !is_on_stack(t, &frame, &store, op->pc)) {
            if (!join(&group, op, &store)) {
                vec_push(&t->stores, store);
                group.store = vec_last(&t->stores);
                vec_push(out,
                         (struct ir_op){.kind = IR_SCREEN, .pc = op->pc, .store = group.store});
            }
            group.last = op;
        }
        vec_push(out, *op);
    }
    translator_swap_lists(t);
}
