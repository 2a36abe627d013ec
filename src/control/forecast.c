#include "control/forecast.h"

#include "base/clock.h"
#include "cache/cache.h"
#include "control/budget.h"
#include "control/preflight.h"
#include "control/rescue.h"
#include "target/cgroup.h"

#include <sys/utsname.h>

static struct error *check_kernel(void)
{
    struct utsname system;
    if (uname(&system) || strverscmp(system.release, "5.13") >= 0)
        return NULL;
    return advise(fail("this is Linux %s", system.release), "perch needs Linux 5.13 or later");
}

/* A tracer or a filter may have any one thread. */
static struct error *check_threads(const struct process *process, const tid_list *tids,
                                   unsigned *caveats)
{
    bool has_usable_thread = false;
    vec_each (tid, tids) {
        struct thread_status status;
        if (!process_thread_status(process, *tid, &status) || status.state == 'Z')
            continue;
        if (status.tracer)
            return preflight_already_traced(process->pid, status.tracer);
        enum seccomp_outlook outlook = seccomp_outlook(process, &status);
        has_usable_thread |= outlook != SECCOMP_UNREADABLE;
        *caveats |= outlook == SECCOMP_READABLE ? CAVEAT_FILTER : 0;
        *caveats |= status.state == 'T' ? CAVEAT_STOPPED : 0;
        *caveats |= status.has_shadow_stack ? CAVEAT_SHADOW_STACK : 0;
    }
    return has_usable_thread ? NULL : cache_refuse_unknown_policy(process->pid);
}

static struct error *check_descriptors(const struct process *process)
{
    if (process_can_open_one_more(process))
        return NULL;
    return cache_advise_descriptors(fail("pid %d has as many files open as it may", process->pid));
}

/* What a killed perch has left goes first, so it takes no room. */
static struct error *check_room(const struct process *process, const struct maps *maps,
                                size_t threads, unsigned *caveats)
{
    uint64_t leftovers = 0;
    vec_each (mapping, &maps->list)
        leftovers += mapping_is_ours(mapping) ? range_size(mapping->range) : 0;
    struct budget budget = budget_of(process);
    budget.address_space = budget_address_space(process, leftovers);

    struct runtime_geometry geometry;
    TRY(geometry_plan(maps, (struct geometry_wish){.threads = threads}, budget, &geometry));
    *caveats |= geometry.slot_count < threads ? CAVEAT_SMALL_CACHE : 0;
    AUTO(padding_free) struct padding padding = padding_survey(process, maps);
    return padding.stubs.count ? NULL : padding_require_room(process, &padding);
}

static struct error *check_all(struct process *process, unsigned *caveats)
{
    *caveats = 0;
    TRY(check_kernel());
    TRY(preflight(process));
    if (cgroup_is_frozen(process))
        return advise(fail("pid %d is in a frozen cgroup", process->pid),
                      "thaw it first, as with `docker unpause`");
    AUTO(tid_list_free) tid_list tids = {0};
    AUTO(maps_free) struct maps maps = {0};
    process_list_threads(process, &tids);
    TRY(check_threads(process, &tids, caveats));
    if (process_shares_memory(process)) {
        *caveats |= CAVEAT_SHARED_MEMORY;
        return NULL;
    }
    TRY(maps_read(process, &maps));
    TRY(rescue_check_owners(process, &maps));
    if (rescue_is_needed(process, &maps))
        *caveats |= CAVEAT_LEFTOVERS;
    else
        TRY(check_descriptors(process));
    return check_room(process, &maps, tids.count, caveats);
}

/* A process may be in the middle of an exec. While that ends its other threads, nothing shows it
 * but a failure that does not last. */
struct error *forecast(struct process *process, unsigned *caveats)
{
    enum {
        FAILURES_TO_BELIEVE = 5
    };
    const struct timespec pause = clock_timespec(MILLISECOND);
    unsigned steady_failures = 0;
    for (uint64_t deadline = clock_now() + SECOND;; nanosleep(&pause, NULL)) {
        bool was_loading = process_is_loading(process);
        struct error *error = check_all(process, caveats);
        bool has_changed = process_is_loading(process) ||
                           (process->memory >= 0 && !process_memory_is_alive(process));
        steady_failures = was_loading || has_changed ? 0 : steady_failures + 1;
        if (!error || steady_failures == FAILURES_TO_BELIEVE || clock_now() > deadline ||
            !process_live_thread(process))
            return error;
        error_free(error);
    }
}
