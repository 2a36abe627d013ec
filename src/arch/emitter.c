#include "arch/emitter.h"

void emit_assume(struct emitter *e, struct layout layout, addr_t pc)
{
    e->state = (struct point){
        .parked = layout.parked, .cursor = layout.cursor, .is_stashed = layout.is_stashed};
    e->base = layout.base;
    e->present = ~layout.parked;
    e->shadow_at_hand = 0;
    emit_at_pc(e, pc);
}

/* Whether an earlier point says the same of a later instruction as its own would. */
static bool extends_to(struct point earlier, const struct point *later)
{
    if (earlier.pc_place == PLACE_LINEAR)
        earlier.pc += later->offset - earlier.offset;
    earlier.offset = later->offset;
    return !memcmp(&earlier, later, sizeof earlier);
}

void emit_instruction(struct emitter *e, const uint8_t *bytes, size_t size)
{
    struct section *section = e->section;
    if (section->offset + size > section->limit || section->point_count == section->point_limit)
        abort();

    e->state.offset = section->offset;
    if (!section->point_count || !extends_to(section->points[section->point_count - 1], &e->state))
        section->points[section->point_count++] = e->state;
    memcpy(section->memory + section->offset, bytes, size);
    section->offset += (uint32_t)size;
}
