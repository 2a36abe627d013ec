/* Emits a region's list, with short branches where they reach. */
#include "translate/internal.h"

static bool falls_through(const ir_list *list, const struct ir_op *op)
{
    return op->kind == IR_JUMP && op < vec_last(list) && op[1].kind == IR_BLOCK &&
           op[1].number == op->number;
}

static uint32_t usual_size(const ir_list *list, const struct emitter *e, const struct ir_op *op)
{
    return falls_through(list, op) ? 0 : cpu_usual_size(e, op);
}

/* Goes backward, so that each forward branch knows how far its block is from the end. */
static void guess_near_branches(struct translator *t, const struct emitter *e)
{
    struct assembly *assembly = &t->assembly;
    assembly->blocks.count = assembly->is_near.count = 0;
    vec_reserve(&assembly->blocks, t->list.count);
    vec_reserve(&assembly->is_near, t->list.count);
    addr_t *from_end = memset(assembly->blocks.items, 0, t->list.count * sizeof *from_end);
    uint64_t size = 1;
    for (size_t i = t->list.count; i--;) {
        const struct ir_op *op = &t->list.items[i];
        assembly->is_near.items[i] = ir_is_jump(op) && op->number != NO_BLOCK &&
                                     from_end[op->number] &&
                                     size - from_end[op->number] <= arch->near;
        size += usual_size(&t->list, e, op);
        if (op->kind == IR_BLOCK)
            from_end[op->number] = size;
    }
}

static struct aim forward_aim(const struct assembly *assembly, size_t op, addr_t address)
{
    return (struct aim){assembly->is_near.items[op] ? AIM_NEAR : AIM_FAR, address};
}

static void emit_link(struct assembly *assembly, struct emitter *e, const struct ir_op *op)
{
    bool is_call = op->kind == IR_CALL;
    enum arrival arrival = is_call ? ARRIVAL_CALL : ARRIVAL_JUMP;
    addr_t site = emit_operation(e, op, (struct aim){.kind = AIM_LINK});
    struct emitter aside = emit_aside(e);
    vec_push(&assembly->exits, (struct exit_site){op, site, emit_address(&aside)});
    emit_assume_arrival(&aside, arrival, is_call ? e->standard : e->layout, op->target);
    emit_stub(&aside, arrival, op->target);
}

static addr_t end_of_block(const ir_list *list, const struct ir_op *block)
{
    addr_t end = copy_pc(block->pc);
    for (const struct ir_op *op = block + 1; op <= vec_last(list) && op->kind != IR_BLOCK; op++)
        end = op->insn ? MAX(end, insn_end(op->insn)) : end;
    return end;
}

static void mark_block(struct translator *t, const struct emitter *e, const struct ir_op *block)
{
    struct assembly *assembly = &t->assembly;
    bool is_cut = assembly->foothold.block && block->number == 0;
    struct foothold at =
        is_cut ? assembly->foothold : (struct foothold){block->pc, copy_pc(block->pc), 0, false};
    addr_t start = copy_pc(at.block);
    vec_push(&assembly->marks[SECTION_HOT],
             (struct progress_mark){is_cut ? assembly->arrival : emit_address(e), at.block,
                                    (uint32_t)(end_of_block(&t->list, block) - start),
                                    (uint32_t)(at.pc - start), at.done, 0});
}

static void emit_marked(struct assembly *assembly, struct emitter *e, const struct ir_op *op)
{
    struct progress_mark mark = *vec_last(&assembly->marks[SECTION_HOT]);
    mark.address = emit_address(e);
    mark.offset = (uint32_t)(op->pc - copy_pc(mark.block));
    mark.done = op->number;
    mark.statement_size = (uint32_t)(emit_operation(e, op, aim_at(0)) - mark.address);
    vec_push(&assembly->marks[SECTION_HOT], mark);
}

/* On its way through the runtime, a thread is as far as in the hot code. */
static void emit_marked_screen(struct assembly *assembly, struct emitter *e, const struct ir_op *op)
{
    struct emitter cold = emit_aside(e);
    struct progress_mark mark = *vec_last(&assembly->marks[SECTION_HOT]);
    mark.address = emit_address(&cold);
    mark.done += mark.statement_size != 0;
    mark.statement_size = 0;
    vec_push(&assembly->marks[SECTION_COLD], mark);
    emit_operation(e, op, aim_at(0));
    vec_push(&assembly->marks[SECTION_COLD],
             (struct progress_mark){.address = emit_address(&cold)});
}

static void emit_op(struct translator *t, struct emitter *e, size_t index)
{
    struct assembly *assembly = &t->assembly;
    const struct ir_op *op = &t->list.items[index];
    if (op->kind == IR_BLOCK) {
        assembly->blocks.items[assembly->blocks.count++] = emit_address(e);
        emit_assume(e, e->layout, copy_pc(op->pc));
        if (assembly->wants_marks)
            mark_block(t, e, op);
    } else if (op->kind == IR_STATEMENT) {
        emit_marked(assembly, e, op);
    } else if (op->kind == IR_SCREEN && assembly->wants_marks) {
        emit_marked_screen(assembly, e, op);
    } else if (falls_through(&t->list, op)) {
        emit_settle(e, e->layout);
    } else if (op->kind == IR_CALL || op->kind == IR_GUARD ||
               (ir_is_jump(op) && op->number == NO_BLOCK)) {
        emit_link(assembly, e, op);
    } else if (ir_is_jump(op) && op->number < assembly->blocks.count) {
        emit_operation(e, op, aim_at(assembly->blocks.items[op->number]));
    } else if (ir_is_jump(op)) {
        addr_t site = emit_operation(e, op, forward_aim(assembly, index, 0));
        vec_push(&assembly->inner_sites, (struct inner_site){index, site});
    } else {
        emit_operation(e, op, aim_at(0));
    }
}

static bool has_room(const struct emitter *e, const struct ir_op *op)
{
    size_t ops = op->kind == IR_STATEMENT ? statement_room(op->statement) : BRIDGE_OPS;
    return section_has_room(e->section, ops) && section_has_room(e->cold, BRIDGE_OPS);
}

static bool emit_all(struct translator *t, struct emitter *e, struct prologue prologue)
{
    struct assembly *assembly = &t->assembly;
    addr_t start = t->list.items[0].pc;
    assembly->blocks.count = assembly->exits.count = assembly->inner_sites.count = 0;
    assembly->marks[SECTION_HOT].count = assembly->marks[SECTION_COLD].count = 0;
    if (!has_room(e, t->list.items))
        return false;
    emit_assume_arrival(e, prologue.arrival, e->standard, start);
    if (prologue.landing) {
        assembly->landing = emit_landing(e, prologue.arrival, start,
                                         table_head(t, e->version, prologue.arrival, start));
        emit_settle(e, e->standard);
    } else {
        cpu_align(e);
    }
    assembly->arrival = emit_address(e);
    for (size_t i = 0; i < t->list.count; i++) {
        if (!has_room(e, &t->list.items[i]))
            return false;
        emit_op(t, e, i);
    }
    if (assembly->marks[SECTION_HOT].count)
        vec_push(&assembly->marks[SECTION_HOT], (struct progress_mark){.address = emit_address(e)});
    return true;
}

/* Returns whether every guess was right, and corrects the others. */
static bool land_sites(struct translator *t, const struct emitter *e)
{
    struct assembly *assembly = &t->assembly;
    bool all_reach = true;
    vec_each (site, &assembly->inner_sites) {
        addr_t block = assembly->blocks.items[t->list.items[site->op].number];
        if (!cpu_land_site(emit_memory(e, site->site), site->site,
                           forward_aim(assembly, site->op, block)))
            all_reach = assembly->is_near.items[site->op] = false;
    }
    return all_reach;
}

/* Most planned code has no statements, and must not pay for them. */
static bool wants_marks(const struct translator *t, const struct emitter *e)
{
    if (!e->environment->is_paced)
        return e->environment->has_tools;
    vec_each (op, &t->list)
        if (op->kind == IR_STATEMENT)
            return true;
    return false;
}

bool assemble(struct translator *t, const struct region *region, struct segment *segment,
              struct prologue prologue)
{
    const struct segment before = *segment;
    struct emitter e = emitter_for(t, segment, region->arena, region->version);
    e.layout = region->layout;
    t->assembly.wants_marks = wants_marks(t, &e);
    guess_near_branches(t, &e);
    for (;;) {
        bool fits = emit_all(t, &e, prologue);
        if (fits && land_sites(t, &e))
            return true;
        *segment = before;
        if (!fits)
            return false;
    }
}

void assembly_free(struct assembly *assembly)
{
    vec_free(&assembly->blocks);
    vec_free(&assembly->exits);
    vec_free(&assembly->marks[SECTION_HOT]);
    vec_free(&assembly->marks[SECTION_COLD]);
    vec_free(&assembly->inner_sites);
    vec_free(&assembly->is_near);
}
