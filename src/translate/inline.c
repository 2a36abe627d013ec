/* Copies small callees into their callers. The native return address is still set and checked,
 * but neither the mirror nor a branch is needed. A thread that leaves such a copy goes on in the
 * callee's own translation. */
#include "translate/internal.h"

/* Its list is empty if it is not to be copied. */
struct callee {
    ir_list list;
    struct insn *insns;
    uint32_t blocks;
    bool keeps_link; /* the return address stays in its register */
};

static bool is_never_translated(const void *context, addr_t pc)
{
    (void)context;
    (void)pc;
    return false;
}

/* Any other way out would lead to a return that the mirror does not know. */
static bool only_leaves_by_returning(const ir_list *list)
{
    vec_each (op, list) {
        bool may_not_return = op > list->items && op[-1].kind == IR_CALL && !op->insn;
        if ((ir_is_jump(op) && op->number == NO_BLOCK && !may_not_return) ||
            op->kind == IR_JUMP_TO || op->kind == IR_SYSCALL || op->kind == IR_NOTICE ||
            op->kind == IR_NATIVE || (op->insn && op->insn->pops_more))
            return false;
    }
    return true;
}

static void keep(struct callee *callee, const struct discovery *discovery)
{
    size_t size = discovery->insn_count * sizeof *callee->insns;
    callee->insns = memcpy(mem_zeroed(size, 1), discovery->insns, size);
    callee->keeps_link = arch->link != NO_REGISTER;
    vec_each (op, &callee->list) {
        if (op->insn && op->insn->writes & reg_bit(arch->link))
            callee->keeps_link = false;
        if (op->insn)
            op->insn = callee->insns + (op->insn - discovery->insns);
        callee->blocks += op->kind == IR_BLOCK;
    }
}

static void list_callee(struct translator *t, struct module *module, struct range bounds,
                        struct callee *out)
{
    struct region_request request = {.modules = t->modules,
                                     .module = module,
                                     .start = bounds.start,
                                     .bounds = bounds,
                                     .usual_insns = arch->largest_callee,
                                     .is_translated = is_never_translated};
    discover(t->spare_discovery, &request, &out->list);
}

static const struct callee *find_function(struct translator *t, struct module *module, addr_t pc)
{
    struct range function = image_function_at(&module->layout, pc);
    if (function.start != pc || range_size(function) > arch->largest_callee ||
        !range_has(module->mapping.range, pc))
        return NULL;
    struct callee *callee = map_get_pointer(&t->callees, pc);
    if (callee)
        return callee->list.count ? callee : NULL;

    map_set_pointer(&t->callees, pc, callee = NEW(struct callee));
    list_callee(t, module, function, callee);
    if (!only_leaves_by_returning(&callee->list)) {
        vec_free(&callee->list);
        return NULL;
    }
    keep(callee, t->spare_discovery);
    t->observer.on_region(t->observer.context, module, pc, &callee->list);
    return callee;
}

/* A library calls even its own functions through its PLT. Then the stub and the function together
 * are the callee. */
static const struct callee *find_behind_stub(struct translator *t, struct module *module,
                                             addr_t stub, addr_t target)
{
    const struct callee *function = find_function(t, module, target);
    struct callee *callee = NEW(struct callee);
    map_set_pointer(&t->callees, stub, callee);
    if (!function)
        return NULL;
    list_callee(t, module, (struct range){stub, stub + 1}, callee);
    keep(callee, t->spare_discovery);
    t->observer.on_region(t->observer.context, module,
                          image_function_at(&module->layout, stub).start, &callee->list);
    if (!stub_expect(&callee->list, target)) {
        vec_free(&callee->list);
        return NULL;
    }
    vec_each (op, &function->list) {
        vec_push(&callee->list, *op);
        if ((op->kind == IR_BLOCK || ir_is_jump(op)) && op->number != NO_BLOCK)
            vec_last(&callee->list)->number += callee->blocks;
    }
    callee->blocks += function->blocks;
    callee->keeps_link &= function->keeps_link;
    return callee;
}

static const struct callee *find_callee(struct translator *t, struct module *module, addr_t pc)
{
    const struct callee *known = map_get_pointer(&t->callees, pc);
    if (known)
        return known->list.count ? known : NULL;
    addr_t target = range_has(module->mapping.range, pc) ? stub_target(t, module, pc) : 0;
    return target && target != pc ? find_behind_stub(t, module, pc, target)
                                  : find_function(t, module, pc);
}

/* `after` is the jump to where the call returns. The copy's blocks are numbered from `first`. */
static void splice(ir_list *out, const struct callee *callee, const struct ir_op *call,
                   const struct ir_op *after, uint32_t first)
{
    vec_push(out, *call);
    vec_last(out)->kind = IR_CALL_INLINE;
    vec_each (op, &callee->list) {
        struct ir_op copy = *op;
        if ((op->kind == IR_BLOCK || ir_is_jump(op)) && op->number != NO_BLOCK)
            copy.number += first;
        copy.is_copied = true;
        if (op->kind == IR_RETURN) {
            copy.kind = IR_RETURN_INLINE;
            copy.target = after->target;
            copy.is_certain = callee->keeps_link;
        }
        vec_push(out, copy);
        if (op->kind == IR_RETURN)
            vec_push(out, *after);
    }
}

void inline_callees(struct translator *t, struct module *module, size_t most_ops)
{
    ir_list *out = &t->spare_list;
    uint32_t blocks = 0;
    out->count = 0;
    vec_each (op, &t->list)
        blocks += op->kind == IR_BLOCK;
    for (const struct ir_op *op = t->list.items; op <= vec_last(&t->list); op++) {
        const struct callee *callee =
            op->kind == IR_CALL ? find_callee(t, module, op->target) : NULL;
        if (!callee || callee->list.count > most_ops) {
            vec_push(out, *op);
            continue;
        }
        splice(out, callee, op, op + 1, blocks);
        blocks += callee->blocks;
        most_ops -= callee->list.count;
        op++;
    }
    ir_renumber(out, blocks);
    translator_swap_lists(t);
}

void inline_forget_callees(struct translator *t)
{
    map_each (entry, &t->callees) {
        struct callee *callee = map_pointer(entry->value);
        vec_free(&callee->list);
        free(callee->insns);
        free(callee);
    }
    map_free(&t->callees);
}
