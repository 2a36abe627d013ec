/* What an instruction writes, and the look at its mark. */
#include "arch/aarch64/aarch64.h"
#include "arch/aarch64/operands.h"

enum {
    LONGEST_VECTOR = 256,
    MOST_VECTORS = 4, /* of one store */
};

bool cpu_can_screen(void)
{
    return true;
}

/* A store of whole vectors stays within what the longest would cover. Scatters remain unknown. */
static void bound_scalable(uint32_t word, struct store *store)
{
    bool is_spill = IS(word, 0xffc0a000, 0xe5800000);
    bool has_offset = IS(word, 0xfe00e000, 0xe400e000);
    bool has_index = IS(word, 0xfe00c000, 0xe4004000);
    if (!is_spill && !has_offset && !has_index)
        return;
    bool is_structure = has_offset ? bits_at(word, 20, 1) : !is_spill && bits_at(word, 13, 1);
    int64_t size = (int64_t)LONGEST_VECTOR * (is_structure ? MOST_VECTORS : 1);
    int64_t steps = 0;
    if (is_spill)
        steps = (int64_t)sign_extend(bits_at(word, 16, 6) << 3 | bits_at(word, 10, 3), 9);
    else if (has_offset)
        steps = (int64_t)sign_extend(bits_at(word, 16, 4), 4);
    int64_t span = (llabs(steps) + 1) * size;
    *store = (struct store){
        .displacement = (uint64_t)(MIN(steps, 0) * size),
        .size = (uint16_t)span,
        .base = (uint8_t)register_at(word, FIELD_N),
        .index = is_spill || has_offset ? NO_REGISTER : (uint8_t)register_at(word, FIELD_M),
        .shift = is_spill || has_offset ? 0 : (uint8_t)bits_at(word, 23, 2),
        .extent = span > MARK_REACH ? EXTENT_UNKNOWN : EXTENT_FIXED,
    };
}

/* A load-exclusive stands for its store, in front of which nothing may be inserted. */
bool cpu_find_store(const struct insn *insn, struct store *out)
{
    struct insn_view view;
    a64_view(insn, &view);
    const struct memory_operand *memory = view.operands;
    if (!view.operand_count || !(memory->writes || insn->sequence_rest))
        return false;
    *out = store_to(memory);
    if (memory->is_unknown)
        bound_scalable(word_at(insn->bytes), out);
    if (!IS(word_at(insn->bytes), LOADS_AND_STORES) && !memory->is_unknown) {
        out->displacement = -(uint64_t)out->size; /* dc zva rounds the address down */
        out->size *= 2;
    }
    return true;
}

static void add_index(struct emitter *e, unsigned to, const struct store *store)
{
    static const uint32_t extensions[] = {
        [INDEX_WHOLE] = 3, [INDEX_UNSIGNED_32] = 2, [INDEX_SIGNED_32] = 6};
    a64_put_with(e, 0x8b200000 | extensions[store->index_form] << 13 | (uint32_t)store->shift << 10,
                 to, store->base, store->index);
}

void cpu_jump_if_marked(struct emitter *e, const struct store *store, addr_t destination)
{
    emit_give_back(e, reg_bit(store->base) | reg_bit(store->index));
    emit_borrow(e, HELPER);
    unsigned address = HELPER;
    if (store->index != NO_REGISTER)
        add_index(e, HELPER, store);
    else if (store->base == NO_REGISTER)
        cpu_constant(e, HELPER, 0);
    else if (store_stays_near_base(store))
        address = store->base;
    else
        a64_add_constant(e, HELPER, store->base, (int32_t)align_down(store->displacement, KIB(4)));

    const uint32_t take_16_bits = 0xd3400000 | MARK_SHIFT << 16 | (MARK_SHIFT + 15) << 10;
    a64_put_with(e, take_16_bits, HELPER, address, 0);
    a64_add(e, HELPER, HELPER, e->base);
    a64_add_constant(e, HELPER, HELPER, SLOT_MARKS);
    cpu_read(e, HELPER, HELPER, 1);
    a64_branch(e, if_zero(HELPER), aim_at(destination));
}
