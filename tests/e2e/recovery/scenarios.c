#include "scenarios.h"

#include "base/map.h"
#include "rehearsal.h"
#include "require.h"
#include "verify.h"

#include <linux/futex.h>

#include <unistd.h>

/* Called wherever the thread stands in the cache. `seen` is its own to use. */
typedef void meddler(struct controller *c, struct map *seen);

enum {
    MOST_STEPS_PER_INSTRUCTION = 200 * 1000
};

static bool is_first_time(struct map *seen, uint64_t key)
{
    bool is_new = !map_get(seen, key);
    map_set(seen, key, true);
    return is_new;
}

static void advance(struct controller *c, meddler *meddle, struct map *seen)
{
    meddle(c, seen);
    if (!c->at.is_inside)
        return;
    if (!c->at.real.regs.pc) {
        controller_take_out(c);
        return;
    }
    bool asks = c->slot.shared->request != REQUEST_NONE;
    controller_serve(c);
    /* What it has asked to leave for, it does natively. */
    if (c->at.is_inside || (asks && c->at.real.regs.pc))
        controller_step(c);
}

static void run_to_end(struct controller *c, meddler *meddle)
{
    AUTO(map_free) struct map seen = {0};
    for (size_t moment = 0, steps = 0; c->at.is_inside || c->at.real.regs.pc; steps++) {
        if (!c->at.is_inside)
            controller_enter(c);
        if (c->at.is_inside)
            advance(c, meddle, &seen);
        else
            controller_step(c);

        if (moment != c->at.moment)
            steps = 0;
        moment = c->at.moment;
        REQUIRE(steps < MOST_STEPS_PER_INSTRUCTION, "stuck at moment %zu", moment);
    }
    REQUIRE(c->at.moment + 1 == c->setup.reference->moments.count, "the subject ended early");
}

static void rehearse(struct controller *c, struct map *seen)
{
    if (is_first_time(seen, c->at.real.regs.pc))
        rehearse_taking_out(c);
}

void scenario_rehearse(struct controller *c)
{
    run_to_end(c, rehearse);
}

static void fill_chunk(struct controller *c, struct map *seen)
{
    const struct point *point = &c->at.point;
    rehearse(c, seen);
    if (point->pc_place != PLACE_LINEAR || point->cursor_adjust ||
        point->flags & POINT_OWES_NOT_TAKEN || !c->ring.is_recording)
        return;
    addr_t cursor = ring_fill_chunk(&c->ring, controller_moment(c), c->at.recovery.cursor);
    if (point->cursor == CURSOR_IN_SLOT)
        c->slot.shared->cursor = cursor;
    else
        c->at.real.regs.gpr[point->cursor] = cursor;
    subject_set(&c->subject, &c->at.real);
    verify(c);
}

void scenario_fill_chunks(struct controller *c)
{
    run_to_end(c, fill_chunk);
}

static void evict(struct controller *c, struct map *seen)
{
    if (is_first_time(seen, c->at.real.regs.pc))
        controller_take_out(c);
}

void scenario_evict(struct controller *c)
{
    run_to_end(c, evict);
}

/* A miss finds the controller dead while it waits, and any other exit as soon as it comes. */
static void orphan(struct controller *c, struct map *seen)
{
    const struct slot *slot = c->slot.shared;
    bool is_due = slot->reason == EXIT_JUMP_MISS
                      ? slot->request != REQUEST_NONE
                      : c->at.real.regs.pc == c->cache->environment.runtime;
    if (!is_due || !is_first_time(seen, slot->pc * EXIT_REASONS + slot->reason))
        return;
    size_t moment = c->at.moment;
    c->cache->config->owner = FUTEX_OWNER_DIED;
    for (size_t steps = 0; c->at.is_inside; steps++) {
        REQUIRE(c->at.moment == moment && steps < MOST_STEPS_PER_INSTRUCTION, "it did not leave");
        rehearse(c, seen);
        controller_step(c);
    }
    counts_end(&c->counts, controller_moment(c), &(struct point){0}, 0);
    c->cache->config->owner = (uint32_t)gettid();
}

void scenario_orphan(struct controller *c)
{
    run_to_end(c, orphan);
}

static void enter_transfer(struct controller *c, const struct state *cut)
{
    struct slot *slot = c->slot.shared;
    slot_prepare(c->cache, &c->slot, c->subject.process.pid);
    slot->reason = EXIT_TRANSFER;
    slot->syscall_number = cut->regs.syscall;
    slot->first_argument = cut->regs.first_argument;
    slot->in_syscall = true;
    slot->recall = true;
    c->at.real = *cut;
    controller_move_in(c, c->cache->routines[0].exit[slot->version][EXIT_TRANSFER]);
}

/* At each step, the call's result must count exactly the bytes that have reached the pipe. */
static void finish_transfer(struct controller *c)
{
    const int64_t done_before = 1;
    struct state expected = controller_moment(c)->state;
    int64_t whole = MAX(regs_syscall_result(&expected.regs), done_before);
    expected.regs.gpr[arch->syscall_result] = (uint64_t)done_before;
    enter_transfer(c, &expected);
    verify_recovers_to(c, &expected);
    for (size_t steps = 0; c->slot.shared->request != REQUEST_LEAVE; steps++) {
        REQUIRE(steps < MOST_STEPS_PER_INSTRUCTION, "the transfer does not end");
        subject_step(&c->subject, &c->at.real);
        expected.regs.gpr[arch->syscall_result] += subject_drain_pipe(&c->subject);
        verify_recovers_to(c, &expected);
    }
    REQUIRE(regs_syscall_result(&expected.regs) == whole, "the transfer is incomplete");
}

void scenario_transfer(struct controller *c)
{
    for (; c->at.moment < c->setup.reference->moments.count; c->at.moment++)
        if (regs_syscall(&controller_moment(c)->state.regs).kind == SYSCALL_WRITEV)
            finish_transfer(c);
}
