/* Keeping a cache within its size. The translator unlinks its oldest code. Then one thread after
 * another steps out and in again, which clears its mirror, while the others run on. */
#include "control/internal.h"

/* Returns whether one of its threads may still reach what is being evicted. */
static bool recall_next(struct attachment *a, uint32_t epoch)
{
    struct thread *next = NULL;
    each_thread (thread, a)
        if (thread->state == THREAD_CACHED && thread->epoch != epoch &&
            !(next && next->is_interrupted))
            next = thread;
    if (next && !next->is_interrupted)
        thread_recall(a, next);
    if (next && next->state == THREAD_PARKED)
        return recall_next(a, epoch);
    return next;
}

void eviction_advance(struct codebase *base)
{
    if (!translator_evict(base->translator))
        return;
    vec_each (member, &base->members)
        if (recall_next(*member, translator_epoch(base->translator)))
            return;
    translator_end_eviction(base->translator);
}
