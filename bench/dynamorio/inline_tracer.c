/* A DynamoRIO client that traces as cheaply as it can: inline code stores the low half of each
 * block's address in a ring of the thread's, which nobody reads. It leaves the flags alone, and
 * spills a register only where the block has no dead one. */
#include <dr_api.h>

enum {
    RING_SIZE = 1 << 16, /* and its alignment, so that a 16-bit addition wraps the cursor */
    ENTRY_SIZE = 4,
};

static reg_id_t cursor_segment;
static uint cursor_offset;

/* The register that the instruction overwrites without reading it, if there is one. */
static reg_id_t dead_before(instr_t *instr)
{
    int opcode = instr_get_opcode(instr);
    if (opcode != OP_mov_ld && opcode != OP_mov_st && opcode != OP_mov_imm && opcode != OP_movzx &&
        opcode != OP_lea)
        return DR_REG_NULL;
    opnd_t destination = instr_get_dst(instr, 0);
    if (!opnd_is_reg_32bit(destination) && !opnd_is_reg_64bit(destination))
        return DR_REG_NULL;
    reg_id_t reg = reg_to_pointer_sized(opnd_get_reg(destination));
    bool is_dead = reg != DR_REG_RSP && !instr_reads_from_reg(instr, reg, DR_QUERY_INCLUDE_ALL);
    return is_dead ? reg : DR_REG_NULL;
}

static void insert_store(void *context, instrlist_t *block, instr_t *where, reg_id_t cursor,
                         app_pc pc)
{
    opnd_t entry = OPND_CREATE_MEM32(cursor, 0);
    opnd_t address = OPND_CREATE_INT32((int)(ptr_int_t)pc);
    opnd_t low_bits = opnd_create_reg(reg_resize_to_opsz(cursor, OPSZ_2));
    opnd_t next = OPND_CREATE_MEM_lea(cursor, DR_REG_NULL, 0, ENTRY_SIZE);

    dr_insert_read_raw_tls(context, block, where, cursor_segment, cursor_offset, cursor);
    instrlist_meta_preinsert(block, where, INSTR_CREATE_mov_st(context, entry, address));
    instrlist_meta_preinsert(block, where, INSTR_CREATE_lea(context, low_bits, next));
    dr_insert_write_raw_tls(context, block, where, cursor_segment, cursor_offset, cursor);
}

static dr_emit_flags_t instrument(void *context, void *tag, instrlist_t *block, bool for_trace,
                                  bool translating)
{
    app_pc pc = dr_fragment_app_pc(tag);
    instr_t *first = instrlist_first_app(block);
    for (instr_t *at = first; at; at = instr_get_next_app(at)) {
        reg_id_t dead = dead_before(at);
        if (dead != DR_REG_NULL) {
            insert_store(context, block, at, dead, pc);
            return DR_EMIT_DEFAULT;
        }
    }
    dr_save_reg(context, block, first, DR_REG_RCX, SPILL_SLOT_1);
    insert_store(context, block, first, DR_REG_RCX, pc);
    dr_restore_reg(context, block, first, DR_REG_RCX, SPILL_SLOT_1);
    return DR_EMIT_DEFAULT;
}

static void begin_thread(void *context)
{
    byte *room = dr_thread_alloc(context, 2 * RING_SIZE);
    dr_set_tls_field(context, room);
    byte **cursor = (byte **)((byte *)dr_get_dr_segment_base(cursor_segment) + cursor_offset);
    *cursor = room + -(ptr_uint_t)room % RING_SIZE;
}

static void end_thread(void *context)
{
    dr_thread_free(context, dr_get_tls_field(context), 2 * RING_SIZE);
}

DR_EXPORT void dr_client_main(client_id_t id, int argc, const char *argv[])
{
    if (!dr_raw_tls_calloc(&cursor_segment, &cursor_offset, 1, 0))
        dr_abort();
    dr_register_thread_init_event(begin_thread);
    dr_register_thread_exit_event(end_thread);
    dr_register_bb_event(instrument);
}
