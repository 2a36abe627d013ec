#include "export/flow.h"

#include <gelf.h>
#include <string.h>

/* An address that a function with an indirect jump mentions, and so perhaps a jump table. */
struct table {
    addr_t address;
    const struct outline_function *function;
};

struct survey {
    struct flow *flow;
    VEC(struct insn) insns; /* of the function at hand */
    VEC(struct table) tables;
    struct map operands; /* the PC-relative ones of functions with an indirect jump */
    struct map starts;   /* of the instructions of those functions */
};

static void set_add(struct map *set, addr_t address)
{
    map_set(set, address, 1);
}

static bool set_has(const struct map *set, addr_t address)
{
    return map_get(set, address) != 0;
}

bool flow_decode(const struct flow *flow, addr_t pc, struct insn *out)
{
    struct bytes code = outline_bytes_at(&flow->outline, pc);
    if (!code.size)
        return false;
    flow->isa->decode(code, pc, out);
    return out->size > 0;
}

static bool is_direct_jump(const struct insn *insn)
{
    return insn->branch == BRANCH_CONDITIONAL || insn->branch == BRANCH_JUMP;
}

static bool is_call(const struct insn *insn)
{
    return insn->branch == BRANCH_CALL || insn->branch == BRANCH_INDIRECT_CALL;
}

/* Anything but a jump from within gives a function a second entry, which BOLT cannot move without
 * relocations. */
static void note_reference(struct flow *flow, const struct outline_function *from,
                           const struct insn *insn)
{
    if (is_direct_jump(insn) && range_has(from->range, insn->target)) {
        set_add(&flow->labels, insn->target);
        return;
    }
    struct outline_function *to = outline_function_at(&flow->outline, insn->target);
    if (!to || to->range.start == insn->target)
        return;
    to->irregular = true;
    if (insn->branch != BRANCH_NONE)
        set_add(&flow->labels, insn->target);
}

/* Code that is not position-independent has a table's address at the end of an instruction. */
static addr_t absolute_operand(const struct insn *insn)
{
    uint32_t operand = 0;
    if (insn->size > sizeof operand)
        memcpy(&operand, insn->bytes + insn->size - sizeof operand, sizeof operand);
    return operand;
}

static void note_tables(struct survey *survey, const struct outline_function *function)
{
    vec_each (insn, &survey->insns) {
        set_add(&survey->starts, insn->pc);
        if (is_direct_jump(insn) || insn->branch == BRANCH_CALL)
            continue;
        if (insn->target)
            set_add(&survey->operands, insn->target);
        addr_t address = insn->target ? insn->target : absolute_operand(insn);
        if (outline_bytes_at(&survey->flow->outline, address).size)
            vec_push(&survey->tables, (struct table){address, function});
    }
}

/* The size of an instruction that perch cannot read is unknown, but a label starts another. */
static addr_t next_label(const struct flow *flow, addr_t pc, addr_t end)
{
    do
        pc++;
    while (pc < end && !set_has(&flow->labels, pc));
    return pc;
}

static void note_insn(struct survey *survey, const struct outline_function *function,
                      const struct insn *insn)
{
    vec_push(&survey->insns, *insn);
    if (insn->target && !insn->is_page)
        note_reference(survey->flow, function, insn);
    if (is_call(insn) && insn_end(insn) < function->range.end)
        map_set(&survey->flow->calls, insn_end(insn), insn->pc);
}

static void survey_function(struct survey *survey, struct outline_function *function)
{
    bool jumps_indirectly = false;
    addr_t pc = function->range.start;
    survey->insns.count = 0;
    while (pc < function->range.end) {
        struct insn insn;
        if (flow_decode(survey->flow, pc, &insn)) {
            note_insn(survey, function, &insn);
            function->irregular |= insn.begins_transaction;
            jumps_indirectly |= insn.branch == BRANCH_INDIRECT_JUMP;
            pc = insn_end(&insn);
        } else {
            function->irregular = true;
            pc = next_label(survey->flow, pc, function->range.end);
        }
    }
    if (jumps_indirectly || pc != function->range.end)
        function->irregular = true;
    if (jumps_indirectly)
        note_tables(survey, function);
}

/* Returns false if the table cannot have this entry, and so has ended. An entry for a case that
 * cannot occur may point just past the function. */
static bool note_case(struct survey *survey, const struct table *table, addr_t target)
{
    struct range range = table->function->range;
    if (target == range.end)
        return true;
    if (!range_has(range, target) || !set_has(&survey->starts, target))
        return false;
    set_add(&survey->flow->labels, target);
    return true;
}

static void read_absolute_table(struct survey *survey, const struct table *table, struct bytes data)
{
    addr_t target;
    for (size_t at = 0; at + sizeof target <= data.size; at += sizeof target) {
        memcpy(&target, data.data + at, sizeof target);
        if (!note_case(survey, table, target))
            return;
    }
}

/* It must stop at the next table, whose entries look plausible but count from another base. */
static void read_relative_table(struct survey *survey, const struct table *table, struct bytes data)
{
    int32_t offset;
    for (size_t at = 0; at + sizeof offset <= data.size; at += sizeof offset) {
        memcpy(&offset, data.data + at, sizeof offset);
        if ((at > 0 && set_has(&survey->operands, table->address + at)) ||
            !note_case(survey, table, table->address + (uint64_t)(int64_t)offset))
            return;
    }
}

static void read_table(struct survey *survey, const struct table *table)
{
    const struct outline *outline = &survey->flow->outline;
    if (outline_function_at(outline, table->address))
        return;
    struct bytes data = outline_bytes_at(outline, table->address);
    read_absolute_table(survey, table, data);
    if (set_has(&survey->operands, table->address))
        read_relative_table(survey, table, data);
}

/* Jumps that ran show labels that the file hides. An indirect one from another function shows none:
 * it may be a longjmp. */
static void note_jump(struct flow *flow, const struct edge_key *edge)
{
    const struct outline_function *from = outline_function_at(&flow->outline, edge->from.address);
    bool is_direct = edge->transfer == TRANSFER_TAKEN || edge->transfer == TRANSFER_JUMP;
    bool is_case = edge->transfer == TRANSFER_INDIRECT_JUMP && from &&
                   range_has(from->range, edge->to.address);
    if (is_direct || is_case)
        set_add(&flow->labels, edge->to.address);
}

struct flow flow_survey(Elf *file, const struct profile *profile, const struct binary *binary)
{
    GElf_Ehdr header = {0};
    gelf_getehdr(file, &header);
    struct flow flow = {.isa = isa_of(header.e_machine), .outline = outline_read(file)};
    struct survey survey = {.flow = &flow};
    vec_each (entry, &flow.outline.inner_entries)
        set_add(&flow.labels, *entry);
    vec_each (edge, &profile->edges)
        if (edge->key.from.binary == binary && edge->key.to.binary == binary)
            note_jump(&flow, &edge->key);
    vec_each (function, &flow.outline.functions)
        survey_function(&survey, function);
    vec_each (table, &survey.tables)
        read_table(&survey, table);
    vec_free(&survey.insns);
    vec_free(&survey.tables);
    map_free(&survey.operands);
    map_free(&survey.starts);
    return flow;
}

void flow_drop(struct flow *flow)
{
    outline_free(&flow->outline);
    map_free(&flow->labels);
    map_free(&flow->calls);
}

addr_t flow_call_before(const struct flow *flow, addr_t address)
{
    return map_get(&flow->calls, address);
}

/* BOLT takes a jump into the padding after a function for __builtin_unreachable, and deletes it. */
static bool leads_nowhere(const struct flow *flow, const struct insn *jump)
{
    const struct outline_function *function = outline_function_at(&flow->outline, jump->pc);
    return function && jump->target == function->range.end &&
           !outline_function_at(&flow->outline, jump->target);
}

bool flow_ends_block(const struct flow *flow, const struct insn *insn)
{
    return set_has(&flow->labels, insn_end(insn)) ||
           (insn->branch == BRANCH_CONDITIONAL && !leads_nowhere(flow, insn));
}
