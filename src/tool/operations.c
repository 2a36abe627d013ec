/* The operations that tools ask for, as statements. */
#include "arch/backend.h"
#include "tool/internal.h"

void insn_turn_to(struct perch_insn *insn, enum source source, uint32_t probe)
{
    insn->next_number = (uint32_t)source << 28 | probe << 8;
    insn->condition = NULL;
}

void insn_add(struct perch_insn *insn, struct statement statement)
{
    for (size_t i = 0; i < statement.operand_count; i++)
        if (!tool_require(statement.operands[i], "an operation is given NULL for a value"))
            return;
    struct statement_link *link = values_alloc(sizeof *link);
    link->statement = statement;
    link->number = insn->next_number += 2;
    link->statement.condition = insn->condition;
    *(insn->last ? &insn->last->next : &insn->first) = link;
    insn->last = link;
}

void insn_add_call(struct perch_insn *insn, uint64_t handler, uint64_t first, uint64_t second)
{
    insn_add(insn, (struct statement){STATEMENT_CALL, handler,
                                      .operands = {perch_constant(first), perch_constant(second)},
                                      .operand_count = 2});
}

void perch_when(struct perch_insn *insn, const struct perch_value *condition)
{
    insn->condition = condition;
}

void perch_sum(struct perch_insn *insn, perch_counter_id counter, const struct perch_value *amount)
{
    if (counter_is_known(counter))
        insn_add(insn, (struct statement){STATEMENT_ADD, SLOT_COUNTERS + counter * sizeof(uint64_t),
                                          .operands = {amount}, .operand_count = 1});
}

void perch_count(struct perch_insn *insn, perch_counter_id counter, uint64_t amount)
{
    perch_sum(insn, counter, perch_constant(amount));
}

static void add_with(struct perch_insn *insn, struct statement statement, size_t count,
                     const struct perch_value *const *values)
{
    if (!tool_require(count <= PERCH_OPERANDS && (values || !count),
                      "an operation takes at most %d values", PERCH_OPERANDS))
        return;
    for (; statement.operand_count < count; statement.operand_count++)
        statement.operands[statement.operand_count] = values[statement.operand_count];
    insn_add(insn, statement);
}

void perch_record(struct perch_insn *insn, uint16_t kind, size_t count,
                  const struct perch_value *const *values)
{
    struct record_header header = {(uint32_t)(count * sizeof(uint64_t)), kind,
                                   (uint16_t)toolbox.current->index};
    struct statement statement = {.kind = STATEMENT_RECORD};
    memcpy(&statement.number, &header, sizeof header);
    add_with(insn, statement, count, values);
}

void perch_call(struct perch_insn *insn, perch_handler *handler, size_t count,
                const struct perch_value *const *values)
{
    uint64_t name = tool_name_handler(handler);
    if (tool_require((uint32_t)name, "perch_call needs a handler"))
        add_with(insn, (struct statement){.kind = STATEMENT_CALL, .number = name}, count, values);
}

void perch_store(struct perch_insn *insn, const struct perch_value *address, size_t size,
                 const struct perch_value *value)
{
    if (tool_require(size <= 8 && __builtin_popcountll(size) == 1,
                     "perch_store needs a size of 1, 2, 4 or 8"))
        insn_add(insn, (struct statement){STATEMENT_STORE, size, .operands = {address, value},
                                          .operand_count = 2});
}

void perch_fill(struct perch_insn *insn, const struct perch_value *address, size_t size,
                uint8_t byte)
{
    const struct perch_value *pattern = perch_constant(byte * (UINT64_MAX / UINT8_MAX));
    if (tool_require(size <= 256, "perch_fill takes up to 256 bytes") && size)
        insn_add(insn, (struct statement){STATEMENT_FILL, size, .operands = {address, pattern},
                                          .operand_count = 2});
}

void perch_divert(struct perch_insn *insn, unsigned copy)
{
    if (toolbox.tool_count > 1 || toolbox.has_steps || toolbox.needs.plans)
        perch_fail("run it by itself, with `perch run`",
                   "it cannot run beside another tool or a trace");
    else if (tool_require(copy && copy < COPIES && !insn->insn->is_in_sequence,
                          "perch_divert needs a copy from 1 to 3, and an instruction that is not "
                          "inseparable"))
        insn_add(insn, (struct statement){.kind = STATEMENT_DIVERT, .number = copy});
}

void perch_assign(struct perch_insn *insn, unsigned reg, const struct perch_value *value)
{
    const struct perch_value *named = perch_register(reg);
    if (named->kind == VALUE_REGISTER)
        insn_add(insn, (struct statement){STATEMENT_ASSIGN, named->number, .operands = {value},
                                          .operand_count = 1});
}

/* NULL if it is not one instruction that can run anywhere. */
static const struct insn *decode_given(const struct perch_insn *at, const void *code, size_t size)
{
    uint8_t *bytes = values_alloc(MAX_INSN_SIZE);
    struct insn *insn = values_alloc(sizeof *insn);
    size_t taken = code ? MIN(size, (size_t)MAX_INSN_SIZE) : 0;
    if (taken)
        memcpy(bytes, code, taken);
    arch->isa->decode((struct bytes){bytes, taken}, at->insn->pc, insn);
    bool is_plain = insn->role == INSN_PLAIN && insn->branch == BRANCH_NONE && !insn->target &&
                    insn->monitor == MONITOR_UNUSED && insn->size == size;
    return tool_require(is_plain, "the code given is not one instruction that can run anywhere")
               ? insn
               : NULL;
}

void perch_insert(struct perch_insn *insn, const void *code, size_t size)
{
    const struct insn *given = decode_given(insn, code, size);
    if (given)
        insn_add(insn, (struct statement){.kind = STATEMENT_INSTRUCTION, .insn = given});
}

static void substitute(struct perch_insn *insn, const struct statement *statement)
{
    const struct insn *own = insn->insn;
    if (!tool_require(own->branch == BRANCH_NONE && own->role != INSN_SYSCALL &&
                          own->role != INSN_NOTICE && own->monitor == MONITOR_UNUSED &&
                          !own->is_in_sequence && !insn->condition,
                      "a branch, a system call or part of an exclusive sequence cannot be replaced "
                      "or removed, nor anything under a condition"))
        return;
    insn->is_substituted = true;
    insn->substitute = statement;
}

void perch_replace(struct perch_insn *insn, const void *code, size_t size)
{
    struct statement *statement = values_alloc(sizeof *statement);
    statement->insn = decode_given(insn, code, size);
    if (statement->insn)
        substitute(insn, statement);
}

void perch_replace_with_move(struct perch_insn *insn, unsigned to, unsigned from, size_t size)
{
    uint8_t code[MAX_INSN_SIZE];
    if (tool_require(MAX(to, from) < arch->register_count && to != arch->sp && from != arch->sp &&
                         (size == 4 || size == 8),
                     "a move is of 4 or 8 bytes, between registers other than the stack pointer"))
        perch_replace(insn, code, cpu_encode_move(to, from, size, code));
}

bool perch_improve(struct perch_insn *insn)
{
    uint8_t code[MAX_INSN_SIZE];
    const struct insn *own = insn->insn;
    size_t size = own->role == INSN_PLAIN && !own->is_in_sequence && !insn->is_substituted
                      ? cpu_improve(own, code)
                      : own->size;
    if (!size)
        perch_remove(insn);
    else if (size < own->size)
        perch_replace(insn, code, size);
    return size < own->size;
}

void perch_remove(struct perch_insn *insn)
{
    substitute(insn, NULL);
}
