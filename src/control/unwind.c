#include "control/unwind.h"

/* The thread waits meanwhile. */
enum {
    MOST_FRAMES = 1024,
    MOST_READS = 64,
    READ_SIZE = 4096,
};

/* Only private memory is read: a wrong frame may point into a device's. */
struct stack {
    const struct process *process;
    const struct maps *maps;
    struct range held;
    unsigned reads;
    bool has_guessed; /* the latest step had only the frame pointer to go by */
    uint8_t page[READ_SIZE];
};

static bool fetch(struct stack *stack, addr_t address)
{
    addr_t start = align_down(address, READ_SIZE);
    const struct mapping *mapping = maps_find(stack->maps, start);
    stack->held = (struct range){0};
    if ((mapping && mapping->inode) || stack->reads++ >= MOST_READS ||
        !process_read(stack->process, start, stack->page, READ_SIZE))
        return false;
    stack->held = (struct range){start, start + READ_SIZE};
    return true;
}

static bool read_stack(void *context, addr_t address, void *out, size_t size)
{
    struct stack *stack = context;
    if ((!range_has(stack->held, address) && !fetch(stack, address)) ||
        size > stack->held.end - address)
        return false;
    memcpy(out, stack->page + (address - stack->held.start), size);
    return true;
}

/* On both CPUs it points to the caller's frame pointer, and the return address follows. A program
 * or thread starts with none. */
static enum frame_step follow_frame_pointer(struct stack *stack, bool is_in_module,
                                            struct frame_state *state)
{
    unsigned fp = dwarf_number_of(arch->frame_pointer);
    unsigned sp = dwarf_number_of(arch->sp);
    addr_t frame = state->regs[fp];
    struct frame_state caller = {.known = reg_bit(fp) | reg_bit(sp)};
    if (state->known & reg_bit(fp) && !frame && is_in_module)
        return FRAME_OUTERMOST;
    if (!(state->known & reg_bit(fp)) || frame - state->regs[sp] > MIB(1) ||
        !read_stack(stack, frame, &caller.regs[fp], sizeof(addr_t)) ||
        !read_stack(stack, frame + sizeof(addr_t), &caller.pc, sizeof(addr_t)))
        return FRAME_UNREADABLE;
    caller.regs[sp] = frame + 2 * sizeof(addr_t);
    *state = caller;
    return FRAME_STEPPED;
}

static enum frame_step step(struct stack *stack, struct module *module, struct frame_state *state)
{
    enum frame_step result = FRAME_UNDESCRIBED;
    struct image_memory memory = {read_stack, stack};
    if (module && module->frames)
        result = image_frames_step(
            module->frames,
            (struct frame_request){&memory, module->layout.bias, dwarf_number_of(arch->sp)}, state);
    stack->has_guessed = result == FRAME_UNDESCRIBED;
    if (stack->has_guessed)
        result = follow_frame_pointer(stack, module, state);
    state->pc &= arch->highest_address - 1; /* it may be signed */
    return result;
}

void unwind(struct unwinder unwinder, const struct regs *regs, struct wire_series *callers)
{
    struct stack stack = {.process = unwinder.process, .maps = unwinder.maps};
    struct frame_state state = {.pc = regs->pc, .is_interrupted = true};
    for (unsigned number = 0; number < arch->register_count; number++) {
        state.regs[number] = regs->gpr[arch->dwarf_registers[number]];
        state.known |= reg_bit(number);
    }
    struct module *module = translator_module_at(unwinder.translator, state.pc);
    for (size_t frames = 0; frames < MOST_FRAMES; frames++) {
        enum frame_step result = step(&stack, module, &state);
        if (result == FRAME_OUTERMOST || (result == FRAME_STEPPED && !state.pc))
            wire_series_add(callers, 0);
        const struct mapping *mapping = maps_find(unwinder.maps, state.pc);
        if (result != FRAME_STEPPED || !mapping || !mapping->executable)
            return;
        if (!frames && stack.has_guessed)
            wire_series_add(callers, TRACE_CALLER_MAY_LACK);
        addr_t caller = state.pc + state.is_interrupted;
        wire_series_add(callers, caller);
        module = translator_module_at(unwinder.translator, state.pc);
        if (module)
            recorder_add_caller(unwinder.recorder, module, caller);
    }
}
