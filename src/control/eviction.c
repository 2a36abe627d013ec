/* Keeping a cache within its size. The translator unlinks its oldest code. Then one thread after
 * another steps out and in again, which clears its mirror, while the others run on. */
#include "control/internal.h"

/* Returns whether one of its threads may still reach what is being evicted. Those in a system call
 * only need to be told. */
static bool recall_next(struct attachment *a, uint32_t epoch)
{
    bool is_one_stopping = false;
    each_thread (thread, a)
        is_one_stopping |=
            thread->state == THREAD_CACHED && thread->epoch != epoch && thread->is_interrupted;
    each_thread (thread, a) {
        if (is_one_stopping || thread->state != THREAD_CACHED || thread->epoch == epoch)
            continue;
        thread_recall(a, thread);
        is_one_stopping = thread->state == THREAD_CACHED;
    }
    return is_one_stopping;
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
