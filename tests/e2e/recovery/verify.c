#include "verify.h"

#include "coverage.h"
#include "cpu.h"
#include "require.h"

static void require_no(const struct controller *c, const char *difference)
{
    const struct point *point = &c->at.point;
    if (difference && c->at.is_inside)
        fprintf(stderr, "point at offset %#x: %s\n", point->offset, coverage_describe(point));
    REQUIRE(!difference, "at %#lx, near moment %zu (native PC %#lx): %s", c->at.real.regs.pc,
            c->at.moment, controller_moment(c)->state.regs.pc, difference);
}

/* The state that taking the thread out would give. */
static struct state native_view(struct controller *c)
{
    struct standing *at = &c->at;
    struct recovery_tables tables = recovery_tables_of(c->cache);
    struct state state = at->real;
    /* The subject's last return goes to address 0, in the cache as well. */
    uint8_t base = arch->standard_layout.base;
    addr_t slot = base == NO_REGISTER ? state.regs.slot : state.regs.gpr[base];
    bool has_left = !state.regs.pc && slot != c->slot.address;
    at->is_inside = !has_left && recovery_find(&tables, state.regs.pc, &at->point);
    if (!at->is_inside)
        return state;

    coverage_note_standing(c->cache, state.regs.pc);
    at->recovery = recover(&at->point, c->slot.shared, &state.regs);
    state.regs = at->recovery.regs;
    if (at->point.flags & POINT_SYSCALL_MADE && state.regs.syscall == NO_SYSCALL)
        require_no(c, "the system call is forgotten, and the runtime has not seen it");
    if (at->recovery.return_at) {
        uint64_t offset = at->recovery.return_at - c->subject.memory;
        require_no(c, offset < SUBJECT_STACK_SIZE ? NULL : "the return address is off the stack");
        memcpy(state.memory + offset, &at->recovery.return_address, sizeof(addr_t));
    }
    return state;
}

/* Flags that a point has declared dead stay clobbered through the runtime and the lookup that
 * follow, whose points cannot know of it. */
static bool flags_are_dead_at(const struct standing *at, size_t moment)
{
    return (at->is_inside && at->point.flags & POINT_FLAGS_DEAD) ||
           (at->flags_are_dead && moment == at->moment);
}

static const char *difference_at(const struct controller *c, size_t index,
                                 const struct state *state)
{
    const struct moment *moment = &c->setup.reference->moments.items[index];
    bool are_dead = flags_are_dead_at(&c->at, index);
    if (are_dead && !moment->kills_flags)
        return "the flags are said to be dead, but the instruction does not kill them";
    return reference_difference(c->setup.reference, &moment->state, state,
                                are_dead ? cpu_status_flags : 0);
}

/* A step never goes back. It does at most one instruction, and any that needed no code. */
static size_t last_candidate(const struct reference *reference, size_t moment)
{
    size_t end = reference->moments.count - 1;
    size_t last = MIN(moment + 1, end);
    while (last < end && reference->moments.items[last].only_moves_on)
        last++;
    return MIN(last + reference->moments.items[moment].only_moves_on, end);
}

static void find_moment(struct controller *c, const struct state *state)
{
    const struct reference *reference = c->setup.reference;
    const char *difference = "the PC is neither this instruction's nor the next one's";
    for (size_t i = c->at.moment; i <= last_candidate(reference, c->at.moment); i++) {
        if (reference->moments.items[i].state.regs.pc != state->regs.pc)
            continue;
        difference = difference_at(c, i, state);
        if (!difference) {
            c->at.flags_are_dead = flags_are_dead_at(&c->at, i);
            c->at.moment = i;
            return;
        }
    }
    require_no(c, difference);
}

void verify(struct controller *c)
{
    struct state state = native_view(c);
    find_moment(c, &state);
    if (!c->at.is_inside)
        return;
    struct counts_view view = {
        &c->slot,     &c->modules,           translator_counters(c->translator),
        &c->at.point, c->at.recovery.cursor, c->at.real.regs.gpr[arch->scratch]};
    require_no(
        c, c->setup.tool == TOOL_EDGES
               ? counts_difference(&c->counts, controller_moment(c), view)
               : ring_difference(&c->ring, controller_moment(c), view.cursor, view.point->flags));
}

void verify_native(struct controller *c)
{
    c->at.is_inside = false;
    require_no(c, difference_at(c, c->at.moment, &c->at.real));
}

void verify_recovers_to(struct controller *c, const struct state *expected)
{
    struct state state = native_view(c);
    require_no(c, c->at.is_inside ? NULL : "the thread has left the cache");
    require_no(c, reference_difference(c->setup.reference, expected, &state, 0));
}
