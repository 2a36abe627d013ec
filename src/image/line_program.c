#include "image/line_program.h"

#include "image/spans.h"

#include <dwarf.h>

/* Reading past the end gives zeros, and leaves the cursor at the end. */
static struct bytes take(struct bytes *cursor, uint64_t size)
{
    struct bytes taken = {cursor->data, MIN(size, cursor->size)};
    *cursor = (struct bytes){cursor->data + taken.size, cursor->size - taken.size};
    return taken;
}

static uint64_t take_number(struct bytes *cursor, size_t size)
{
    uint64_t value = 0;
    struct bytes taken = take(cursor, MIN(size, sizeof value));
    for (size_t i = 0; i < taken.size; i++)
        value |= (uint64_t)taken.data[i] << (8 * i);
    return value;
}

static uint8_t take_byte(struct bytes *cursor)
{
    return cursor->size ? *take(cursor, 1).data : 0;
}

static uint64_t take_leb128(struct bytes *cursor, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = take_byte(cursor);
        if (shift < 64) {
            value |= (uint64_t)(byte & 0x7FU) << shift;
            shift += 7;
        }
    } while (byte & 0x80U);
    return is_signed && (byte & 0x40U) && shift < 64 ? value | (UINT64_MAX << shift) : value;
}

struct header {
    unsigned version;
    uint8_t instruction_size;
    bool starts_with_statement;
    int8_t line_base;
    uint8_t line_range;
    uint8_t first_special;
    struct bytes operand_counts; /* of the standard opcodes, from 1 */
    struct bytes program;
};

static bool header_read(struct bytes section, struct header *out)
{
    size_t offset_size = sizeof(uint32_t);
    uint64_t length = take_number(&section, offset_size);
    if (length == DWARF3_LENGTH_64_BIT) {
        offset_size = sizeof(uint64_t);
        length = take_number(&section, offset_size);
    }
    struct bytes unit = take(&section, length);
    out->version = (unsigned)take_number(&unit, sizeof(uint16_t));
    if (out->version >= 5)
        take(&unit, 2); /* the sizes of an address and a segment selector */
    struct bytes fields = take(&unit, take_number(&unit, offset_size));
    out->program = unit;

    out->instruction_size = take_byte(&fields);
    bool is_vliw = out->version >= 4 && take_byte(&fields) > 1;
    out->starts_with_statement = take_byte(&fields);
    out->line_base = (int8_t)take_byte(&fields);
    out->line_range = take_byte(&fields);
    out->first_special = take_byte(&fields);
    if (out->version < 2 || out->version > 5 || is_vliw || out->line_range == 0 ||
        out->first_special == 0)
        return false;
    out->operand_counts = take(&fields, out->first_special - 1U);
    return out->operand_counts.size == out->first_special - 1U;
}

struct registers {
    addr_t address;
    uint32_t file;
    uint32_t line;
    uint32_t column;
    bool is_negated; /* whether it starts a statement, against the header's default */
};

static const struct registers INITIAL = {.file = 1, .line = 1};

struct machine {
    struct header header;
    struct range code;
    struct registers now;
    struct registers open; /* the last row, whose end is not known yet */
    bool wants_outline;
    uint32_t wanted_line; /* if not 0, the rows are its statements */
    bool in_sequence;
    bool sequence_is_live;
    struct line_table table;
    size_t complete_rows; /* those of the sequences that have ended */
};

static void add_row(struct machine *machine, struct line_row row)
{
    bool has_file = row.file != 0 || machine->header.version >= 5;
    if (row.range.start >= row.range.end || row.line == 0 || !has_file)
        return;
    if (machine->table.rows.count > machine->complete_rows) {
        struct line_row *last = vec_last(&machine->table.rows);
        if (last->range.end == row.range.start && last->file == row.file &&
            last->line == row.line) {
            last->range.end = row.range.end;
            return;
        }
    }
    vec_push(&machine->table.rows, row);
}

static void add_statement(struct machine *machine, const struct registers *row)
{
    if (row->line == machine->wanted_line &&
        row->is_negated != machine->header.starts_with_statement)
        vec_push(&machine->table.rows,
                 (struct line_row){{row->address, row->address}, row->file, .column = row->column});
}

/* What is at the very end of a sequence is at the start of other code. */
static void drop_trailing_rows(struct machine *machine)
{
    while (machine->table.rows.count > machine->complete_rows &&
           vec_last(&machine->table.rows)->range.start == machine->now.address)
        machine->table.rows.count--;
}

static void emit(struct machine *machine)
{
    const struct registers *open = &machine->open;
    addr_t address = machine->now.address;
    if (!machine->in_sequence)
        machine->sequence_is_live = range_has(machine->code, address);
    else if (machine->sequence_is_live && machine->wanted_line)
        add_statement(machine, open);
    else if (machine->sequence_is_live)
        add_row(machine, (struct line_row){{open->address, address}, open->file, {open->line}});
    machine->in_sequence = true;
    machine->open = machine->now;
    if (machine->wants_outline)
        machine->open = (struct registers){address, INITIAL.file, .line = INITIAL.line};
}

static void advance(struct machine *machine, uint64_t instructions)
{
    machine->now.address += instructions * machine->header.instruction_size;
}

static void run_special(struct machine *machine, uint8_t opcode)
{
    const struct header *header = &machine->header;
    int step = opcode - header->first_special;
    advance(machine, (uint64_t)(step / header->line_range));
    machine->now.line += (uint32_t)(header->line_base + step % header->line_range);
    if (!machine->wants_outline || !machine->in_sequence)
        emit(machine);
}

static void run_extended(struct machine *machine, struct bytes operation)
{
    uint8_t opcode = take_byte(&operation);
    if (opcode == DW_LNE_set_address) {
        machine->now.address = take_number(&operation, operation.size);
    } else if (opcode == DW_LNE_end_sequence) {
        emit(machine);
        drop_trailing_rows(machine);
        machine->now = INITIAL;
        machine->in_sequence = false;
        machine->complete_rows = machine->table.rows.count;
    }
}

static void run_standard(struct machine *machine, uint8_t opcode, struct bytes *operands)
{
    const struct header *header = &machine->header;
    switch (opcode) {
    case DW_LNS_copy:
        emit(machine);
        break;
    case DW_LNS_advance_pc:
        advance(machine, take_leb128(operands, false));
        break;
    case DW_LNS_advance_line:
        machine->now.line += (uint32_t)take_leb128(operands, true);
        break;
    case DW_LNS_set_file:
        machine->now.file = (uint32_t)take_leb128(operands, false);
        break;
    case DW_LNS_set_column:
        machine->now.column = (uint32_t)take_leb128(operands, false);
        break;
    case DW_LNS_negate_stmt:
        machine->now.is_negated = !machine->now.is_negated;
        break;
    case DW_LNS_const_add_pc:
        advance(machine, (uint64_t)((UINT8_MAX - header->first_special) / header->line_range));
        break;
    case DW_LNS_fixed_advance_pc:
        machine->now.address += take_number(operands, sizeof(uint16_t));
        break;
    default:
        for (unsigned i = 0; i < header->operand_counts.data[opcode - 1]; i++)
            take_leb128(operands, false);
    }
}

/* Sequences overlap where the linker folded identical functions. One of them is kept. */
static void sort_rows(struct line_table *table)
{
    vec_sort(&table->rows, span_compare);
    size_t kept = 0;
    vec_each (row, &table->rows)
        if (kept == 0 || table->rows.items[kept - 1].range.end <= row->range.start)
            table->rows.items[kept++] = *row;
    table->rows.count = kept;
}

static struct line_table run(struct bytes program, struct machine machine)
{
    machine.now = INITIAL;
    if (!header_read(program, &machine.header))
        return machine.table;
    for (struct bytes rest = machine.header.program; rest.size > 0;) {
        uint8_t opcode = take_byte(&rest);
        if (opcode >= machine.header.first_special)
            run_special(&machine, opcode);
        else if (opcode == 0)
            run_extended(&machine, take(&rest, take_leb128(&rest, false)));
        else
            run_standard(&machine, opcode, &rest);
    }
    machine.table.rows.count = machine.complete_rows;
    if (!machine.wanted_line)
        sort_rows(&machine.table);
    return machine.table;
}

struct line_table line_program_run(struct bytes program, struct range code)
{
    return run(program, (struct machine){.code = code});
}

struct line_table line_program_outline(struct bytes program, struct range code)
{
    return run(program, (struct machine){.code = code, .wants_outline = true});
}

struct line_table line_program_statements(struct bytes program, struct range code, uint32_t line)
{
    return run(program, (struct machine){.code = code, .wanted_line = line});
}

size_t line_program_standalone_size(struct bytes program)
{
    struct header header;
    if (!header_read(program, &header) || header.version < 5)
        return 0;
    return (size_t)(header.program.data + header.program.size - program.data);
}
