/* Runs handlers: the tools', and the runtime's own. Unlike the rest of the runtime they are not
 * stopped halfway, since the controller lets one finish before it takes the thread out. */
#include "runtime/internal.h"

#include "runtime_cpu.h"

/* Each tool has frames for calls, and for system calls. */
enum {
    OWNER_CALLS = 1,
    OWNER_SYSCALLS = OWNER_CALLS + MAX_TOOLS,
    OWNER_STRIDE = 997,
    OWNER_BITS = 8,
    FRAME_WAYS = 8,
};

static size_t frame_index(addr_t sp)
{
    return (sp >> FRAME_SHIFT) + (sp >> FRAME_STACK_SHIFT) * FRAME_STACK_STRIDE;
}

static struct call_frame *tail_call_frame(struct slot *slot)
{
    return (struct call_frame *)in_slot(slot, SLOT_TAIL_CALLS) +
           frame_index(slot->regs[CPU_SP]) % FRAMES;
}

/* Nothing says when a frame is no longer needed. The deepest is the likeliest not to be. */
static struct call_frame *frame_of(struct slot *slot, unsigned owner)
{
    struct call_frame *frames = in_slot(slot, SLOT_FRAMES);
    addr_t key = slot->regs[CPU_SP] << OWNER_BITS | owner;
    size_t home = frame_index(slot->regs[CPU_SP]) + (size_t)owner * OWNER_STRIDE;
    struct call_frame *deepest = &frames[home % FRAMES];
    for (size_t way = 0; way < FRAME_WAYS; way++) {
        struct call_frame *frame = &frames[(home + way) % FRAMES];
        if (frame->key == key)
            return frame;
        if (frame->key < deepest->key)
            deepest = frame;
    }
    *deepest = (struct call_frame){.key = key};
    return deepest;
}

uint64_t *perch_call_data(struct perch_state *state)
{
    struct slot *slot = slot_of(state);
    unsigned first_owner = slot->is_at_syscall ? OWNER_SYSCALLS : OWNER_CALLS;
    return frame_of(slot, first_owner + slot->handler_tool)->words;
}

static void run_tools_handler(struct slot *slot, uint64_t name)
{
    const struct runtime_config *config = slot_config(slot);
    perch_handler *handler = memory_at(config->geometry.tools + (uint32_t)name);
    uint8_t tool = (uint8_t)(name >> 32);
    if (tool != slot->handler_tool || !slot->tools_shared) {
        slot->handler_tool = tool;
        slot->tools_shared = config->geometry.shared + config->tools[tool].shared_offset;
        slot->process_data = config->board + BOARD_SIZE + config->tools[tool].process_data_offset;
    }
    if ((uint32_t)name)
        handler(state_of(slot));
    cpu_after_handler(slot);
}

static _Noreturn void give_up_handler(struct slot *slot)
{
    __builtin_longjmp(slot->handler_escape, 1);
}

void perch_expect_faults(struct perch_state *state)
{
    struct slot *slot = slot_of(state);
    if (slot->handler >= OWN_HANDLERS || slot->handler == OWN_END_HIDING)
        slot->on_fault = (uintptr_t)give_up_handler;
}

__attribute__((noinline)) static void run_with_escape(struct slot *slot, uint64_t name)
{
    if (!__builtin_setjmp(slot->handler_escape))
        run_tools_handler(slot, name);
    slot->on_fault = 0;
}

/* Hidden calls run in the version that is otherwise for between bursts. */
void perch_hide_call(struct perch_state *state, bool wants_return)
{
    struct slot *slot = slot_of(state);
    if (!slot_config(slot)->tools[slot->handler_tool].on_hidden_return || slot->is_at_syscall)
        return;
    slot->hidden = (struct hidden_call){slot->pc, slot->handler_tool, wants_return};
    slot->burst_sp = slot->regs[CPU_SP];
    slot->version = VERSION_CHECKING;
}

bool perch_can_call_again(const struct perch_state *state)
{
    const struct slot *slot = slot_of(state);
    return slot->handler == OWN_END_HIDING && slot->operands[0] &&
           slot->regs[CPU_SP] == slot->burst_sp;
}

void perch_call_again(struct perch_state *state)
{
    struct slot *slot = slot_of(state);
    if (!perch_can_call_again(state))
        return;
    perch_jump(state, slot->hidden.function);
    slot->version = VERSION_CHECKING;
}

static void end_hiding(struct slot *slot)
{
    slot->version = VERSION_RECORDING;
    if (slot->hidden.wants_return)
        run_with_escape(slot, slot_config(slot)->tools[slot->hidden.tool].on_hidden_return);
}

static bool compares(uint64_t left, enum perch_operator comparison, uint64_t right)
{
    return (comparison == PERCH_EQUAL && left == right) ||
           (comparison == PERCH_UNEQUAL && left != right) ||
           (comparison == PERCH_BELOW && left < right) ||
           (comparison == PERCH_ABOVE && left > right) ||
           (comparison == PERCH_LESS && (int64_t)left < (int64_t)right) ||
           (comparison == PERCH_GREATER && (int64_t)left > (int64_t)right);
}

static void respond(struct slot *slot, uint16_t probe, addr_t function)
{
    const struct response *response =
        (struct response *)memory_at(slot_config(slot)->geometry.tools + TOOLS_RESPONSES) + probe;
    struct switchboard *board = switchboard_of(slot);
    if (!board->is_on[probe] ||
        (response->comparison &&
         !compares(slot->regs[response->reg], response->comparison, response->constant)))
        return;
    if (response->kind == PERCH_HIT_ONCE) {
        if (!atomic_exchange(&board->is_on[probe], false))
            return;
        board->changes++;
    }
    if (response->counter)
        perch_tally(state_of(slot), response->counter, 1);
    slot->operands[0] = response->data;
    slot->operands[1] = function;
    run_tools_handler(slot, response->handler);
}

/* The frame has the return address, and then each probe with its function. A call that an exception
 * has ended leaves its frame behind, and the return address tells it from most later ones. */
static void note_tail_call(struct slot *slot, uint64_t probe, addr_t function)
{
    struct call_frame *frame = tail_call_frame(slot);
    addr_t return_address = perch_return_address(state_of(slot));
    uint64_t waiting = function << 16 | probe;
    if (frame->key != slot->regs[CPU_SP] || frame->words[0] != return_address)
        *frame = (struct call_frame){slot->regs[CPU_SP], {return_address}};
    for (size_t i = 1; i < COUNT_OF(frame->words); i++) {
        if (!frame->words[i] || frame->words[i] == waiting) {
            frame->words[i] = waiting;
            return;
        }
    }
}

/* The function that returns has responded by itself. */
static void return_from_tail_calls(struct slot *slot, addr_t function)
{
    struct call_frame *place = tail_call_frame(slot);
    struct call_frame frame = *place;
    place->key = 0;
    if (frame.words[0] != perch_return_address(state_of(slot)))
        return;
    for (size_t i = COUNT_OF(frame.words); --i;)
        if (frame.words[i] && frame.words[i] >> 16 != function)
            respond(slot, (uint16_t)frame.words[i], frame.words[i] >> 16);
}

enum {
    WORD_NUMBER = PERCH_CALL_WORDS,
    WORD_NEXT_PC,
};

static bool is_for_shadows(uint64_t handler)
{
    return handler >> 32 == SHADOWS_TOOL;
}

static void before_syscall(struct slot *slot, uint64_t handler, addr_t next_pc)
{
    uint64_t *words = frame_of(slot, OWNER_SYSCALLS + (unsigned)(handler >> 32))->words;
    slot->is_at_syscall = true;
    slot->operands[0] = words[WORD_NUMBER] = slot->regs[CPU_SYSCALL_NUMBER];
    words[WORD_NEXT_PC] = next_pc;
    if (is_for_shadows(handler)) {
        struct syscall call;
        words[0] = slot->regs[(const uint8_t[])CPU_SYSCALL_ARGUMENTS[0]];
        read_call(slot, words[WORD_NUMBER], words[0], &call);
        shadows_before_syscall(slot, &call);
    }
    run_tools_handler(slot, handler);
    slot->is_at_syscall = false;
}

/* The thread may also have come here by a branch. */
static void after_syscall(struct slot *slot, uint64_t handler)
{
    uint64_t *words = frame_of(slot, OWNER_SYSCALLS + (unsigned)(handler >> 32))->words;
    if (words[WORD_NEXT_PC] != slot->pc)
        return;
    words[WORD_NEXT_PC] = 0;
    slot->is_at_syscall = true;
    slot->operands[0] = words[WORD_NUMBER];
    if (is_for_shadows(handler)) {
        struct syscall call;
        read_call(slot, words[WORD_NUMBER], words[0], &call);
        shadows_after_syscall(slot, &call);
    }
    run_tools_handler(slot, handler);
    slot->is_at_syscall = false;
}

static void switch_version(struct slot *slot)
{
    change_version(slot);
    slot->countdown = slot->version == VERSION_CHECKING ? 1 : ENDLESS_CHECKS;
    slot->checks_deferred = ENDLESS_CHECKS;
}

static void begin_burst(struct slot *slot)
{
    switch_version(slot);
    slot->burst_sp = slot->regs[CPU_SP];
    slot->burst_start = slot_config(slot)->slower_than ? perch_now(state_of(slot)) : 0;
}

static void end_burst(struct slot *slot)
{
    switch_version(slot);
    add_mark(slot, MARK_CALL_TIME,
             slot->burst_start ? perch_now(state_of(slot)) - slot->burst_start : 0);
}

__attribute__((noinline)) static void run_own_handler(struct slot *slot, enum own_handler handler)
{
    uint64_t first = slot->operands[0];
    uint64_t second = slot->operands[1];
    if (handler == OWN_RESPOND)
        respond(slot, (uint16_t)first, second);
    else if (handler == OWN_TAIL_CALL)
        note_tail_call(slot, first, second);
    else if (handler == OWN_TAIL_RETURN)
        return_from_tail_calls(slot, first);
    else if (handler == OWN_BEFORE_SYSCALL)
        before_syscall(slot, first, second);
    else if (handler == OWN_AFTER_SYSCALL)
        after_syscall(slot, first);
    else if (handler == OWN_MAKE_ROOM)
        records_make_room(slot);
    else if (handler == OWN_TELL_NEWS)
        slot->has_news = true;
    else if (handler == OWN_BEGIN_BURST)
        begin_burst(slot);
    else if (handler == OWN_END_BURST)
        end_burst(slot);
    else if (handler == OWN_END_HIDING)
        end_hiding(slot);
}

/* A path cannot show a jump that the program has not made. */
static void redirect(struct slot *slot)
{
    bool is_traced = writes_steps(slot->tool, slot->version);
    if (is_traced)
        change_version(slot);
    slot->pc = slot->redirection;
    slot->regs[CPU_SP] += slot->returns ? CPU_PUSHED_BY_CALL : 0;
    if (is_traced)
        change_version(slot);
}

static void set_handling(struct slot *slot, enum handling handling)
{
    atomic_signal_fence(memory_order_seq_cst);
    slot->handling = handling;
    atomic_signal_fence(memory_order_seq_cst);
}

/* Only the controller can send a thread to a native address and keep all its registers. */
__attribute__((noinline)) static addr_t go_elsewhere(struct slot *slot)
{
    if (slot->redirection)
        redirect(slot);
    slot->redirection = 0;
    slot->held = slot_held(slot);
    set_handling(slot, HANDLING_NONE);
    return slot->must_halt || slot->has_news || slot->is_probed ? ask(slot, REQUEST_LEAVE)
                                                                : carry_on(slot);
}

addr_t handle(struct slot *slot)
{
    uint32_t version = slot->version;
    if (!slot->is_probed && is_orphaned(slot)) /* a gate has just looked */
        return leave_alone(slot);
    slot->handlers_begun++;
    set_handling(slot, HANDLING_UNDER_WAY);
    if (slot->handler < OWN_HANDLERS)
        run_own_handler(slot, (enum own_handler)slot->handler);
    else
        run_with_escape(slot, slot->handler);
    if (slot->redirection || slot->version != version)
        return go_elsewhere(slot);
    set_handling(slot, HANDLING_DONE);
    slot->held = slot_held(slot);
    return slot->must_halt || slot->has_news ? ask(slot, REQUEST_LEAVE) : slot->back;
}
