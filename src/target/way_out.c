#include "target/way_out.h"

#include "arch/arch.h"

/* The unwind table is run on registers whose values say where they came from, over a stack in
 * which each word says where it is. The results then tell the rule for any values. */
#define MARK_SHIFT 40
#define MARK(origin) ((uint64_t)(origin) << MARK_SHIFT)
#define SAVED_MARK (UINT64_C(1) << 48)

static bool read_marked(void *context, addr_t address, void *out, size_t size)
{
    (void)context;
    uint64_t word = address + SAVED_MARK;
    memcpy(out, &word, MIN(size, sizeof word));
    return true;
}

static enum origin origin_of(uint64_t marked)
{
    uint64_t origin = (marked + MARK(1) / 2) >> MARK_SHIFT;
    return origin <= ORIGIN_LINK ? (enum origin)origin : ORIGIN_NOWHERE;
}

static enum origin trace_back(uint64_t marked, uint64_t base, int16_t *offset)
{
    if (origin_of(marked - SAVED_MARK) != origin_of(base))
        return origin_of(marked);
    *offset = (int16_t)(marked - SAVED_MARK - base);
    return base + (uint64_t)*offset == marked - SAVED_MARK ? ORIGIN_SAVED : ORIGIN_NOWHERE;
}

static void mark(struct frame_state *state, unsigned reg, enum origin origin)
{
    if (reg == NO_REGISTER)
        return;
    state->regs[dwarf_number_of(reg)] = MARK(origin);
    state->known |= UINT32_C(1) << dwarf_number_of(reg);
}

struct way_out way_out_at(struct image_frames *frames, addr_t address)
{
    static const struct way_out by_frame_pointer = {ORIGIN_FP, ORIGIN_SAVED, ORIGIN_SAVED, true,
                                                    16,        -8,           -16};
    struct frame_state state = {.pc = address, .is_interrupted = true};
    struct frame_request request = {&(struct image_memory){read_marked, NULL},
                                    .sp = dwarf_number_of(arch->sp)};
    mark(&state, arch->sp, ORIGIN_SP);
    mark(&state, arch->frame_pointer, ORIGIN_FP);
    mark(&state, arch->link, ORIGIN_LINK);
    enum frame_step step = frames ? image_frames_step(frames, request, &state) : FRAME_UNDESCRIBED;
    if (step != FRAME_STEPPED)
        return step == FRAME_UNDESCRIBED ? by_frame_pointer : (struct way_out){0};

    uint64_t base = state.regs[request.sp];
    struct way_out way = {.base = origin_of(base)};
    way.base_offset = (int32_t)(base - MARK(way.base));
    way.pc = trace_back(state.pc, base, &way.pc_offset);
    way.fp = trace_back(state.regs[dwarf_number_of(arch->frame_pointer)], base, &way.fp_offset);
    return way;
}
