#include "image/frames.h"

#include "base/map.h"
#include "image/file.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    MOST_ROWS = 1 << 12, /* that are remembered */
    MOST_VALUES = 8,     /* on an expression's stack */
};

struct image_frames {
    Elf *elf;
    Dwarf_CFI *table;
    struct map rows; /* by ELF address */
};

struct image_frames *image_frames_read(int fd, struct bytes build_id)
{
    Elf *elf = image_file_open(fd, build_id);
    Dwarf_CFI *table = elf ? dwarf_getcfi_elf(elf) : NULL;
    if (!table) {
        elf_end(elf);
        return NULL;
    }
    elf_cntl(elf, ELF_C_FDDONE);
    struct image_frames *frames = NEW(struct image_frames);
    *frames = (struct image_frames){.elf = elf, .table = table};
    return frames;
}

static void forget_rows(struct image_frames *frames)
{
    map_each (entry, &frames->rows)
        free(map_pointer(entry->value));
    map_free(&frames->rows);
}

void image_frames_free(struct image_frames *frames)
{
    if (!frames)
        return;
    forget_rows(frames);
    dwarf_cfi_end(frames->table);
    elf_end(frames->elf);
    free(frames);
}

static Dwarf_Frame *row_at(struct image_frames *frames, addr_t address)
{
    Dwarf_Frame *row = map_get_pointer(&frames->rows, address);
    if (row)
        return row;
    if (dwarf_cfi_addrframe(frames->table, address, &row) != 0)
        return NULL;
    if (frames->rows.count == MOST_ROWS)
        forget_rows(frames);
    map_set_pointer(&frames->rows, address, row);
    return row;
}

/* Knows the operations that compilers, linkers and libc put in unwind tables. */
struct machine {
    const struct image_memory *stack;
    const struct frame_state *state;
    unsigned return_column;
    uint64_t cfa;
    uint64_t values[MOST_VALUES];
    size_t count;
    bool has_failed;
};

static void push(struct machine *m, uint64_t value)
{
    m->has_failed |= m->count == MOST_VALUES;
    if (!m->has_failed)
        m->values[m->count++] = value;
}

static uint64_t pop(struct machine *m)
{
    m->has_failed |= !m->count;
    return m->has_failed ? 0 : m->values[--m->count];
}

static uint64_t load(struct machine *m, addr_t address)
{
    uint64_t value = 0;
    if (!m->has_failed)
        m->has_failed = !m->stack->read(m->stack->context, address, &value, sizeof value);
    return value;
}

/* Where the return address has no register, its column stands for the PC. */
static uint64_t register_value(struct machine *m, uint64_t number)
{
    if (number < FRAME_REGISTERS && m->state->known >> number & 1)
        return m->state->regs[number];
    m->has_failed |= number != m->return_column;
    return m->state->pc;
}

static void combine(struct machine *m, unsigned atom)
{
    uint64_t right = pop(m);
    uint64_t left = pop(m);
    if (atom == DW_OP_plus || atom == DW_OP_minus)
        push(m, atom == DW_OP_plus ? left + right : left - right);
    else if (atom == DW_OP_mul)
        push(m, left * right);
    else if (atom == DW_OP_and)
        push(m, left & right);
    else if (atom == DW_OP_shl)
        push(m, left << right % 64);
    else if (atom == DW_OP_ge)
        push(m, (int64_t)left >= (int64_t)right);
    else
        m->has_failed = true;
}

static void perform(struct machine *m, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        push(m, op->atom - (unsigned)DW_OP_lit0);
        break;
    case DW_OP_const1u ... DW_OP_consts:
        push(m, op->number);
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        push(m, register_value(m, op->atom - (unsigned)DW_OP_breg0) + op->number);
        break;
    case DW_OP_bregx:
    case DW_OP_regx:
        push(m, register_value(m, op->number) + (op->atom == DW_OP_bregx ? op->number2 : 0));
        break;
    case DW_OP_call_frame_cfa:
        push(m, m->cfa);
        break;
    case DW_OP_plus_uconst:
        push(m, pop(m) + op->number);
        break;
    case DW_OP_deref:
        push(m, load(m, pop(m)));
        break;
    case DW_OP_stack_value:
        break;
    default:
        combine(m, op->atom);
    }
}

static uint64_t evaluate(struct machine *m, const Dwarf_Op *ops, size_t count)
{
    m->count = 0;
    m->has_failed = false;
    for (size_t i = 0; i < count; i++)
        perform(m, &ops[i]);
    return pop(m);
}

enum recovery {
    RECOVERED,
    UNDEFINED,
    UNREADABLE,
};

static enum recovery recover(struct machine *m, Dwarf_Frame *row, unsigned number, uint64_t *out)
{
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_register(row, (int)number, room, &ops, &count) != 0)
        return UNREADABLE;
    if (!count && ops)
        return UNDEFINED;
    if (!count) {
        *out = m->state->regs[number];
        return m->state->known >> number & 1 ? RECOVERED : UNREADABLE;
    }
    *out = evaluate(m, ops, count);
    if (ops[count - 1].atom != DW_OP_stack_value && ops[count - 1].atom != DW_OP_regx)
        *out = load(m, *out);
    return m->has_failed ? UNREADABLE : RECOVERED;
}

enum frame_step image_frames_step(struct image_frames *frames, struct frame_request request,
                                  struct frame_state *state)
{
    Dwarf_Frame *row = row_at(frames, state->pc - !state->is_interrupted - request.bias);
    struct frame_state caller = {0};
    Dwarf_Op *ops;
    size_t count;
    int column = row ? dwarf_frame_info(row, NULL, NULL, &caller.is_interrupted) : -1;
    if (column < 0 || column >= FRAME_REGISTERS || dwarf_frame_cfa(row, &ops, &count) != 0)
        return FRAME_UNDESCRIBED;

    struct machine m = {.stack = request.stack, .state = state, .return_column = (unsigned)column};
    m.cfa = evaluate(&m, ops, count);
    if (m.has_failed)
        return FRAME_UNREADABLE;
    enum recovery way_back = recover(&m, row, m.return_column, &caller.pc);
    if (way_back != RECOVERED)
        return way_back == UNDEFINED ? FRAME_OUTERMOST : FRAME_UNREADABLE;

    /* libdw's defaults call some registers undefined that the ABI has a callee keep. */
    for (unsigned number = 0; number < FRAME_REGISTERS; number++) {
        enum recovery recovery = recover(&m, row, number, &caller.regs[number]);
        if (recovery == UNDEFINED)
            caller.regs[number] = state->regs[number];
        if (number != m.return_column)
            caller.known |= (recovery == UNDEFINED ? state->known >> number & 1 : !recovery)
                            << number;
    }
    caller.regs[request.sp] = m.cfa;
    caller.known |= UINT32_C(1) << request.sp;
    *state = caller;
    return FRAME_STEPPED;
}
