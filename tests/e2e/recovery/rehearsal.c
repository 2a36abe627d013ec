#include "rehearsal.h"

#include "mortal.h"
#include "require.h"
#include "verify.h"

struct snapshot {
    struct standing at;
    uint8_t slot[sizeof(struct slot)];
};

static void roll_back(struct controller *c, const struct snapshot *snapshot)
{
    c->at = snapshot->at;
    memcpy(c->slot.shared, snapshot->slot, sizeof snapshot->slot);
    subject_set(&c->subject, &c->at.real);
}

/* The thread must be whole where it was, or on its way to the runtime through finish_call. */
static void check_abandoned(struct controller *c)
{
    addr_t was_at = c->at.real.regs.pc;
    subject_get(&c->subject, &c->at.real);
    verify(c);
    if (!c->at.is_inside || c->at.real.regs.pc == was_at)
        return;
    while (c->at.is_inside && !controller_is_in_runtime(c))
        controller_step(c);
}

static void rehearse_deaths(struct controller *c, const struct snapshot *snapshot)
{
    for (size_t writes = 1;; writes++) {
        mortal_die_after(writes);
        controller_commit(c);
        bool has_died = mortal_revive();
        if (has_died)
            check_abandoned(c);
        roll_back(c, snapshot);
        if (!has_died)
            return;
    }
}

void rehearse_taking_out(struct controller *c)
{
    struct snapshot snapshot = {.at = c->at};
    memcpy(snapshot.slot, c->slot.shared, sizeof snapshot.slot);
    if (c->at.recovery.call_is_half_made)
        rehearse_deaths(c, &snapshot);

    controller_commit(c);
    subject_get(&c->subject, &c->at.real);
    verify_native(c);
    roll_back(c, &snapshot);
}
