#include "arch/statement.h"

#include "arch/backend.h"
#include "runtime/tools_abi.h"

uint8_t register_named(unsigned name)
{
    if (name - PERCH_ARGUMENT < COUNT_OF(arch->arguments))
        return arch->arguments[name - PERCH_ARGUMENT];
    if (name - PERCH_SYSCALL_ARGUMENT < SYSCALL_ARGUMENTS)
        return arch->syscall_args[name - PERCH_SYSCALL_ARGUMENT];
    switch (name) {
    case PERCH_STACK_POINTER:
        return arch->sp;
    case PERCH_FRAME_POINTER:
        return arch->frame_pointer;
    case PERCH_RESULT:
        return arch->syscall_result;
    case PERCH_SYSCALL_NUMBER:
        return arch->syscall_number;
    default:
        return name < arch->register_count ? (uint8_t)name : NO_REGISTER;
    }
}

/* One statement's emitter. Its registers are borrowed first, so that all paths agree on the state.
 */
struct writer {
    struct emitter *e;
    struct layout layout;
    uint8_t temporaries[COUNT_OF(arch->temporaries)];
    bool keeps_flags;
};

static struct perch_value needs_of(const struct statement *statement)
{
    struct perch_value needs =
        statement->condition ? *statement->condition : (struct perch_value){0};
    for (size_t i = 0; i < statement->operand_count; i++) {
        const struct perch_value *operand = statement->operands[i];
        bool stores = statement->kind == STATEMENT_STORE || statement->kind == STATEMENT_FILL;
        unsigned held = stores ? (unsigned)i : 0;
        needs.has_shadow |= operand->has_shadow;
        needs.parts += operand->parts;
        needs.operators |= operand->operators;
        needs.registers = (uint8_t)MAX(needs.registers, operand->registers + held);
    }
    return needs;
}

size_t statement_room(const struct statement *statement)
{
    const size_t parts_of_shadow = 64; /* which its value does not count */
    struct perch_value needs = needs_of(statement);
    size_t stores = statement->kind == STATEMENT_FILL ? statement->number / sizeof(uint64_t) : 0;
    return 3 +
           (needs.parts * (1U + needs.has_shadow) + needs.has_shadow * parts_of_shadow + stores) /
               8U;
}

static struct writer begin(struct emitter *e, const struct ir_op *op)
{
    struct perch_value needs = needs_of(op->statement);
    struct writer w = {.e = e, .layout = e->layout, .keeps_flags = !op->flags_dead};
    w.keeps_flags &= !(needs.has_shadow && op->flags_unused);
    e->shadow_at_hand = 0;
    const uint8_t *choice = arch->temporaries;
    for (size_t i = 0; i < MAX(needs.registers, 2U); i++) {
        while (*choice == e->layout.base || *choice == e->layout.cursor)
            choice++;
        w.temporaries[i] = *choice++;
        w.layout.parked |= reg_bit(w.temporaries[i]);
    }
    if (needs.operators & arch->flag_operators || arch->flags_register == arch->helper)
        w.layout.parked |= reg_bit(arch->flags_register);
    emit_settle(e, w.layout);
    return w;
}

static void work_out(struct writer *w, const struct perch_value *value, size_t into);

static void keep_flags(struct writer *w, enum perch_operator operation)
{
    struct emitter *e = w->e;
    if (!(arch->flag_operators >> operation & 1) || e->state.has_packed_flags)
        return;
    if (!w->keeps_flags) {
        e->state.flags |= POINT_FLAGS_DEAD;
        return;
    }
    cpu_pack_flags(e);
    e->state.has_packed_flags = true;
}

static void restore_flags(struct writer *w)
{
    if (w->e->state.has_packed_flags)
        cpu_unpack_flags(w->e);
    w->e->state.has_packed_flags = false;
}

/* The side that takes more registers comes first. */
static void compute(struct writer *w, const struct perch_value *value, size_t into)
{
    enum perch_operator operation = (enum perch_operator)value->number;
    unsigned first = w->temporaries[into];
    bool is_reversed = value->right->registers > value->left->registers;
    work_out(w, is_reversed ? value->right : value->left, into);
    keep_flags(w, operation);
    if (value->right->kind == VALUE_CONSTANT &&
        cpu_compute_with(w->e, operation, first, value->right->number))
        return;
    unsigned second = w->temporaries[into + 1];
    work_out(w, is_reversed ? value->left : value->right, into + 1);
    cpu_compute(w->e, operation, is_reversed ? second : first, is_reversed ? first : second);
    if (is_reversed)
        cpu_move(w->e, first, second);
}

static bool is_word_of_slot(const struct perch_value *load)
{
    return load->left->kind == VALUE_IN_SLOT && load->number == sizeof(uint64_t) &&
           load->left->number < sizeof(struct slot);
}

static void work_out(struct writer *w, const struct perch_value *value, size_t into)
{
    struct emitter *e = w->e;
    unsigned to = w->temporaries[into];
    switch (value->kind) {
    case VALUE_CONSTANT:
        cpu_constant(e, to, value->number);
        break;
    case VALUE_REGISTER:
        if (w->layout.parked & reg_bit((unsigned)value->number))
            cpu_load(e, to, home_of((unsigned)value->number));
        else
            cpu_move_any(e, to, (unsigned)value->number);
        break;
    case VALUE_IN_SLOT:
        cpu_slot_address(e, to, value->number);
        break;
    case VALUE_IN_SHARED:
        cpu_constant(e, to, e->environment->shared + value->number);
        break;
    case VALUE_THREAD_POINTER:
        cpu_thread_pointer(e, to);
        break;
    case VALUE_LOAD:
        if (is_word_of_slot(value)) {
            cpu_load(e, to, value->left->number);
            break;
        }
        work_out(w, value->left, into);
        cpu_read(e, to, to, value->number);
        break;
    case VALUE_COMPUTED:
        compute(w, value, into);
        break;
    case VALUE_SHADOW_TABLE:
        cpu_constant(e, to,
                     e->environment->shadow_tables +
                         (addr_t)shadow_number(value->number) * SHADOW_TABLE_SIZE);
        break;
    case VALUE_IN_SHADOW:
        work_out(w, value->right, into);
        break;
    }
}

static void record(struct writer *w, const struct statement *statement)
{
    struct emitter *e = w->e;
    unsigned value = w->temporaries[0];
    unsigned cursor = w->temporaries[1];
    for (size_t i = 0; i < statement->operand_count; i++) {
        work_out(w, statement->operands[i], 0);
        cpu_load(e, cursor, IN_SLOT(record_at));
        cpu_write(e, cursor, (int32_t)((i + 1) * sizeof(uint64_t)), value, sizeof(uint64_t));
    }
    restore_flags(w);
    cpu_load(e, cursor, IN_SLOT(record_at));
    cpu_constant(e, value, statement->number);
    cpu_write(e, cursor, 0, value, sizeof(uint64_t));
    cpu_compute_with(e, PERCH_ADD, cursor, (statement->operand_count + 1) * sizeof(uint64_t));
    cpu_publish(e, IN_SLOT(record_at), cursor, value);
}

static addr_t call(struct writer *w, const struct statement *statement)
{
    struct emitter *e = w->e;
    unsigned value = w->temporaries[0];
    addr_t pc = e->state.pc;
    for (size_t i = 0; i < statement->operand_count; i++) {
        work_out(w, statement->operands[i], 0);
        cpu_store(e, IN_SLOT(operands) + i * sizeof(uint64_t), value);
    }
    restore_flags(w);
    cpu_constant(e, value, statement->number);
    cpu_store(e, IN_SLOT(handler), value);
    addr_t site = cpu_address_ahead(e, value);
    cpu_store(e, IN_SLOT(back), value);
    emit_settle(e, e->standard);
    cpu_store_constant32(e, IN_SLOT(handling), HANDLING_DUE);
    emit_exit(e, EXIT_HANDLER);

    addr_t back = emit_address(e);
    cpu_land_address(e, site);
    emit_assume(e, e->standard, pc);
    cpu_store_constant32(e, IN_SLOT(handling), HANDLING_NONE);
    return back;
}

static void run_instruction(struct emitter *e, const struct insn *insn)
{
    addr_t pc = e->state.pc;
    cpu_copy(e, insn);
    emit_at_pc(e, pc);
}

static void fill(struct emitter *e, unsigned address, unsigned pattern, size_t size)
{
    for (size_t done = 0, part = sizeof(uint64_t); done < size; done += part) {
        while (part > size - done)
            part /= 2;
        cpu_write(e, address, (int32_t)done, pattern, part);
    }
}

void emit_diversion(struct emitter *e, unsigned copy)
{
    struct emitter leaving = *e;
    emit_settle(&leaving, e->standard);
    cpu_constant(&leaving, arch->scratch, copy_key(e->state.pc, copy));
    cpu_goto(&leaving, e->routines->lookup[e->version][ARRIVAL_JUMP]);
}

static addr_t take_effect(struct writer *w, const struct statement *statement)
{
    struct emitter *e = w->e;
    unsigned first = w->temporaries[0];
    unsigned second = w->temporaries[1];
    if (statement->kind == STATEMENT_CALL)
        return call(w, statement);
    if (statement->kind == STATEMENT_RECORD) {
        record(w, statement);
        return emit_address(e);
    }
    for (size_t i = 0; i < statement->operand_count; i++)
        work_out(w, statement->operands[i], i);
    restore_flags(w);
    if (statement->kind == STATEMENT_ADD)
        cpu_add_to_slot(e, statement->number, first, second);
    else if (statement->kind == STATEMENT_STORE || statement->kind == STATEMENT_FILL)
        fill(e, first, second, statement->number);
    else if (statement->kind == STATEMENT_DIVERT)
        emit_diversion(e, (unsigned)statement->number);
    else if (statement->kind == STATEMENT_INSTRUCTION)
        run_instruction(e, statement->insn);
    else if (w->layout.parked & reg_bit((unsigned)statement->number))
        cpu_store(e, home_of((unsigned)statement->number), first);
    else
        cpu_move_any(e, (unsigned)statement->number, first);
    return emit_address(e);
}

static bool only_adds_one(const struct statement *statement)
{
    return statement->kind == STATEMENT_ADD && !statement->condition &&
           statement->operands[0]->kind == VALUE_CONSTANT && statement->operands[0]->number == 1;
}

addr_t emit_statement(struct emitter *e, const struct ir_op *op)
{
    const struct statement *statement = op->statement;
    if (op->changed & reg_bit(e->shadow_base))
        e->shadow_at_hand = 0;
    if (statement_always_diverts(statement)) {
        emit_diversion(e, (unsigned)statement->number);
        return emit_address(e);
    }
    if (arch->emit_quickly && arch->emit_quickly(e, op))
        return emit_address(e);
    if (only_adds_one(statement)) {
        cpu_count(e, statement->number, op->flags_dead);
        return emit_address(e);
    }
    struct writer w = begin(e, op);
    if (!statement->condition)
        return take_effect(&w, statement);

    work_out(&w, statement->condition, 0);
    restore_flags(&w);
    addr_t site = cpu_skip_if_zero(e, w.temporaries[0]);
    addr_t done = take_effect(&w, statement);
    emit_settle(e, w.layout);
    cpu_land_site(emit_memory(e, site), site, (struct aim){AIM_FAR, emit_address(e)});
    return done;
}
