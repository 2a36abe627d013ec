/* Codebases, and the sharing of one among processes that are alike. One that ceases to be like the
 * others is estranged: it runs no more of the cache, unmaps it, and gets another. */
#include "control/internal.h"

struct codebase *codebase_new(struct attachment *a)
{
    struct codebase *base = NEW(struct codebase);
    base->recorder = a->recorder;
    base->is_cold = a->settings->is_cold || a->settings->may_patch;
    vec_push(&base->members, a);
    return base;
}

bool codebase_leave(struct codebase *base, const struct attachment *a)
{
    for (size_t i = base->members.count; i--;)
        if (base->members.items[i] == a)
            vec_remove(&base->members, i);
    return !base->members.count;
}

void codebase_free(struct codebase *base)
{
    if (!base)
        return;
    memory_save(base);
    vec_each (module, &base->modules.list)
        namer_drop_module(base->recorder->namer, (*module)->id);
    naming_free(&base->naming);
    barrier_close(base->barrier);
    translator_free(base->translator);
    modules_free(&base->modules);
    cache_free(base->cache);
    flow_free(&base->flow);
    likeness_free(&base->likeness);
    vec_free(&base->members);
    free(base);
}

struct codebase *codebase_through(struct attachment *a)
{
    struct codebase *base = a->space.base;
    base->modules.process = a->process;
    base->modules.maps = &a->space.maps;
    base->modules.is_shared = base->members.count > 1;
    base->modules.is_patched = &a->space.is_estranged;
    if (base->translator)
        generated_serve_slots(base->translator, a->space.slots);
    return base;
}

/* Whether another member is from that phase on in a window. */
bool codebase_is_busy_elsewhere(const struct attachment *a, enum phase from)
{
    vec_each (item, &a->space.base->members) {
        const struct attachment *other = *item;
        if (other != a && other->phase >= from && other->phase <= PHASE_OPEN &&
            !other->space.is_estranged)
            return true;
    }
    return false;
}

/* Tools may treat each process in its own way. */
static bool may_share(const struct attachment *a)
{
    return (a->settings->children || a->recording->attachments.count > 1) &&
           !a->settings->has_tools && !a->has_own_code;
}

void sharing_review(struct attachment *a)
{
    struct codebase *base = codebase_through(a);
    AUTO(likeness_free) struct likeness now = {0};
    if (may_share(a))
        now = likeness_of(a->process, &a->space.maps);
    a->space.is_estranged |= base->members.count > 1 && !likeness_equal(&now, &base->likeness);
    if (a->space.is_estranged)
        return;
    struct likeness before = base->likeness;
    base->likeness = now;
    now = before;
    modules_review(&base->modules);
}

/* Nothing may be read from the process once such a call has been made, and its end comes late. */
void sharing_before_syscall(struct attachment *a, const struct syscall *call)
{
    const struct codebase *base = a->space.base;
    if (base->members.count > 1)
        vec_each (place, &base->likeness.places)
            a->space.is_estranged |= syscall_touches(call, place->range);
}

static bool has_room_for(const struct maps *maps, const struct runtime_geometry *geometry)
{
    for (size_t i = 0; i < geometry_piece_count(geometry); i++)
        vec_each (mapping, &maps->list)
            if (range_overlaps(mapping->range, geometry_piece(geometry, i).range))
                return false;
    return true;
}

/* A process may have limits of its own, or many more threads. */
static bool suits(const struct runtime_geometry *theirs, const struct runtime_geometry *own)
{
    return theirs->slot_count == own->slot_count && theirs->is_frugal == own->is_frugal &&
           geometry_size(theirs) <= geometry_size(own);
}

static bool is_twin(const struct codebase *base, const struct codebase *present)
{
    return base != present && base->cache && !generated_has_guarded(base->translator) &&
           likeness_equal(&base->likeness, &present->likeness);
}

bool sharing_is_likely(const struct attachment *a)
{
    each_attachment (other, a->recording)
        if (is_twin(other->space.base, a->space.base))
            return true;
    return false;
}

struct codebase *sharing_find(const struct attachment *a, const struct runtime_geometry *own)
{
    const struct codebase *present = a->space.base;
    each_attachment (other, a->recording) {
        struct codebase *base = other->space.base;
        if (is_twin(base, present) &&
            base->modules.rseq_signature == present->modules.rseq_signature &&
            suits(&base->cache->geometry, own) &&
            has_room_for(&a->space.maps, &base->cache->geometry))
            return base;
    }
    return NULL;
}
