/* What probes do at an instruction, as statements. */
#include "tool/internal.h"

static const struct probe *publish(const struct perch_insn *insn, uint32_t number)
{
    const struct probe *probe = &toolbox.probes.items[number];
    ((struct response *)(insn->process->piece + TOOLS_RESPONSES))[number] = probe->response;
    return probe;
}

static const struct perch_value *condition_of(const struct response *response, uint32_t number)
{
    const struct perch_value *holds =
        response->comparison
            ? value_with(perch_register(response->reg), response->comparison, response->constant)
            : NULL;
    if (response->kind == PERCH_INLINE)
        return holds;
    const struct perch_value *is_on =
        perch_load(value_leaf(VALUE_IN_SHARED, offsetof(struct switchboard, is_on) + number), 1);
    return holds ? perch_compute(holds, PERCH_AND, is_on) : is_on;
}

static void respond(struct perch_insn *insn, enum source source, uint32_t number, addr_t function)
{
    const struct response *response = &publish(insn, number)->response;
    insn_turn_to(insn, source, number);
    insn->condition = condition_of(response, number);
    if (response->kind == PERCH_HIT_ONCE) {
        insn_add_call(insn, OWN_RESPOND, number, function);
        return;
    }
    if (response->counter)
        perch_count(insn, response->counter, 1);
    if ((uint32_t)response->handler)
        insn_add_call(insn, response->handler, response->data, function);
}

/* An indirect jump may be a switch. */
static void note_tail_call(struct perch_insn *insn, const struct hook *hook)
{
    publish(insn, hook->probe);
    if (insn->insn->branch == BRANCH_INDIRECT_JUMP)
        insn->condition =
            value_with(value_with(perch_insn_target(insn), PERCH_SUBTRACT, hook->function.start),
                       PERCH_ABOVE, range_size(hook->function) - 1);
    insn_add_call(insn, OWN_TAIL_CALL, hook->probe, hook->function.start);
}

/* As the runtime finds the frame of a tail call. */
static void end_tail_calls(struct perch_insn *insn, addr_t function)
{
    const struct perch_value *sp = perch_register(arch->sp);
    const struct perch_value *stack = value_with(
        value_with(sp, PERCH_SHIFT_RIGHT, FRAME_STACK_SHIFT), PERCH_MULTIPLY, FRAME_STACK_STRIDE);
    const struct perch_value *index =
        value_with(perch_compute(stack, PERCH_ADD, value_with(sp, PERCH_SHIFT_RIGHT, FRAME_SHIFT)),
                   PERCH_AND, FRAMES - 1);
    const struct perch_value *frame =
        perch_compute(value_with(index, PERCH_SHIFT_LEFT, (uint64_t)__builtin_ctz(FRAME_SIZE)),
                      PERCH_ADD, value_leaf(VALUE_IN_SLOT, SLOT_TAIL_CALLS));
    insn_turn_to(insn, SOURCE_TAIL_RETURN, 0);
    insn->condition = perch_compute(perch_load(frame, sizeof(addr_t)), PERCH_EQUAL, sp);
    insn_add_call(insn, OWN_TAIL_RETURN, function, 0);
}

/* Returns whether any return may end a tail call. */
static bool add_for_everywhere(struct perch_insn *insn)
{
    bool sees_all_returns = false;
    vec_each (number, &insn->process->everywhere) {
        const struct probe *probe = &toolbox.probes.items[*number];
        if (probe->is_wanted && probe->options.place == PERCH_AT_RETURN)
            sees_all_returns = true;
        else if (probe->is_wanted && perch_insn_is(insn, (unsigned)probe->options.number))
            respond(insn, SOURCE_CLASSES, *number, 0);
    }
    return sees_all_returns;
}

/* In a function of one instruction, its entry comes before its return. */
static void add_responses(struct perch_insn *insn, const struct site *site, enum source source)
{
    vec_each (hook, &site->hooks) {
        const struct probe *probe = &toolbox.probes.items[hook->probe];
        if (hook->role == HOOK_RESPONSE && hook_is_live(hook) && !probe->starts_bursts &&
            (probe->options.place == PERCH_AT_RETURN) == (source == SOURCE_RETURNS))
            respond(insn, source, hook->probe, hook->function.start);
    }
}

void responses_add(struct perch_insn *insn, bool is_gate)
{
    static const struct site none;
    if (insn->insn->branch == BRANCH_RETURN)
        jit_places_notice_return(insn->process, insn->insn->pc);
    const struct site *site = map_get_pointer(&insn->process->sites, insn->insn->pc);
    bool ends_tail_calls = add_for_everywhere(insn);
    addr_t returning = 0;
    site = site ? site : &none;
    add_responses(insn, site, SOURCE_ENTRIES);
    add_responses(insn, site, SOURCE_RETURNS);
    vec_each (hook, &site->hooks) {
        insn_turn_to(insn, SOURCE_TAIL_CALLS, hook->probe);
        if (hook->role == HOOK_LOADER && is_gate)
            insn_add_call(insn, OWN_TELL_NEWS, 0, 0);
        if (hook->role == HOOK_TAIL_CALL && hook_is_live(hook))
            note_tail_call(insn, hook);
        ends_tail_calls |= hook->role == HOOK_TAIL_RETURN && hook_is_live(hook);
        if (hook->role == HOOK_RESPONSE &&
            toolbox.probes.items[hook->probe].options.place == PERCH_AT_RETURN)
            returning = hook->function.start;
    }
    if (ends_tail_calls && insn->insn->branch == BRANCH_RETURN)
        end_tail_calls(insn, returning);
}

static bool starts_bursts(const struct perch_insn *insn)
{
    const struct site *site = map_get_pointer(&insn->process->sites, insn->insn->pc);
    for (size_t i = 0; site && i < site->hooks.count; i++)
        if (toolbox.probes.items[site->hooks.items[i].probe].starts_bursts)
            return true;
    return false;
}

/* A burst or a hidden call ends at the first return from its frame or one above, which is also
 * right after a tail call or an exception. */
static const struct perch_value *leaves_frame(void)
{
    return perch_compute(value_with(perch_register(arch->sp), PERCH_ADD, 1), PERCH_ABOVE,
                         value_of_slot(offsetof(struct slot, burst_sp)));
}

/* Some returns still have to authenticate the link register, or pop more than a call has pushed. */
void responses_add_end_of_hiding(struct perch_insn *insn)
{
    const struct insn *own = insn->insn;
    if (own->branch != BRANCH_RETURN)
        return;
    insn_turn_to(insn, SOURCE_TRIGGER, 0);
    insn->condition = leaves_frame();
    insn_add_call(insn, OWN_END_HIDING, !own->pops_more && !(own->writes & reg_bit(arch->link)), 0);
}

void responses_add_trigger(struct perch_insn *insn, enum version version)
{
    insn_turn_to(insn, SOURCE_TRIGGER, 0);
    if (version == VERSION_CHECKING && starts_bursts(insn)) {
        insn_add_call(insn, OWN_BEGIN_BURST, 0, 0);
    } else if (version == VERSION_RECORDING && insn->insn->branch == BRANCH_RETURN) {
        insn->condition = leaves_frame();
        insn_add_call(insn, OWN_END_BURST, 0, 0);
    }
}
