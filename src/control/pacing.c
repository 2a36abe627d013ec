/* Follows a tool that makes plans. A native pace is the time between two windows. */
#include "control/internal.h"

enum version pacing_version(void)
{
    return toolbox_pacing()->pace == PERCH_OBSERVED ? VERSION_CHECKING : VERSION_RECORDING;
}

static void plan_anew(struct attachment *a, const struct toolbox_pacing *pacing)
{
    struct translator *translator = codebase_through(a)->translator;
    a->space.plan_round = pacing->round;
    translator_forget_plans(translator, pacing->dropped.items, pacing->dropped.count);
    space_purge_if_needed(a);
    for (size_t i = pacing->ahead.count; i--;)
        translator_expect(translator, pacing->ahead.items[i]);
}

/* A thread changes version as it comes back in. */
static void follow(struct attachment *a, const struct toolbox_pacing *pacing)
{
    if (a->phase == PHASE_OPEN && pacing->pace == PERCH_NATIVE)
        window_close(a);
    if (a->space.plan_round != pacing->round)
        plan_anew(a, pacing);
    if (a->phase != PHASE_OPEN || a->space.paced_version == pacing_version())
        return;
    a->space.paced_version = pacing_version();
    each_thread (thread, a)
        if (thread->state == THREAD_CACHED)
            thread_recall(a, thread);
}

void pacing_advance(struct recording *r)
{
    struct toolbox_pacing *pacing = toolbox_pacing();
    bool is_ready = true;
    if (!r->settings->is_paced)
        return;
    each_attachment (a, r) {
        if (!a->space.cache || (a->phase != PHASE_OPEN && a->phase != PHASE_IDLE))
            continue;
        follow(a, pacing);
        is_ready &= !translator_has_work_ahead(a->space.base->translator);
    }
    pacing->is_ready |= is_ready;
}
