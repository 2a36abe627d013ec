#include "adapt/escalation.h"

#define LOOK_AGAIN (60 * SECOND) /* at the same suspect */
#define LONGEST_KERNEL_LOOK SECOND

/* No tick is judged while perch is in the target, so it waits until the culprit is fairly sure. */
#define LEAST_AGE SECOND
#define LONGEST_INTRUSION (2 * SECOND) /* after that, it only waits for threads so as to leave */

/* Until a look of its kind has been paid for. */
#define PRICE_OF_PROBES (100 * MILLISECOND)
#define PRICE_OF_TRACEPOINTS (10 * MILLISECOND)
#define PROBES_FOR_BRANCHES 6 /* both grow with the program */

static uint64_t price_of(const struct escalation *escalation, enum look_kind kind)
{
    uint64_t probes = escalation->prices[LOOK_PROBES] ?: PRICE_OF_PROBES;
    if (kind == LOOK_BRANCHES)
        return escalation->prices[kind] ?: PROBES_FOR_BRANCHES * probes;
    return kind == LOOK_PROBES ? probes : PRICE_OF_TRACEPOINTS;
}

static uint64_t key_of(enum look_kind kind, uint32_t suspect)
{
    return (uint64_t)kind << 32 | suspect;
}

static bool is_fresh(const struct escalation *escalation, enum look_kind kind, uint32_t suspect)
{
    uint64_t time = map_get(&escalation->looked_at, key_of(kind, suspect));
    return time && clock_now() - time < LOOK_AGAIN;
}

static bool affords(struct escalation *escalation, const struct purse *purse, enum look_kind kind)
{
    if (purse_affords(purse, price_of(escalation, kind)))
        return true;
    AUTO(mem_drop)
    char *note = text_format("the budget did not allow for %s; raise --budget, or run for longer",
                             look_name(kind));
    journal_add_note(escalation->journal, note);
    return false;
}

static void look_at_kernel(struct escalation *escalation, enum component component)
{
    AUTO(error_drop)
    struct error *error = escalation->tracefs ? NULL : tracefs_open(&escalation->tracefs);
    escalation->lacks_kernel = error;
    escalation->tracepoints_since = clock_now();
    map_set(&escalation->looked_at, key_of(LOOK_KERNEL, component), clock_now());
    if (!error)
        error = tracepoints_start(escalation->tracefs, escalation->census, component,
                                  &escalation->tracepoints);
    if (!error)
        return;
    AUTO(mem_drop)
    char *note = text_format("kernel events are left out: %s; %s", error->message, error->remedy);
    journal_add_note(escalation->journal, note);
}

static void look_at_function(struct escalation *escalation, struct suspect suspect,
                             const struct purse *purse)
{
    uint32_t function = suspect.function;
    struct closeup_request request = {
        .kind = is_fresh(escalation, LOOK_PROBES, function) ? LOOK_BRANCHES : LOOK_PROBES,
        .pid = sampling_whereabouts(escalation->sampling, suspect).pid,
        .function = function,
        .symbol = sites_symbol(escalation->sites, function),
        .folder = escalation->folder,
    };
    bool is_watched = census_find(escalation->census, request.pid); /* so the pid is still its */
    bool has_name =
        closeup_can_name(journal_function(escalation->journal, function), request.symbol);
    if (!has_name)
        journal_add_note(escalation->journal,
                         "a culprit got no probes, for lack of a plain name for "
                         "it or its file; debug symbols may help");
    if (!is_watched || !has_name || is_fresh(escalation, request.kind, function) ||
        !affords(escalation, purse, request.kind))
        return;
    map_set(&escalation->looked_at, key_of(request.kind, function), clock_now());
    closeup_start(&escalation->closeup, escalation->journal, &request);
}

static uint64_t retreat(struct escalation *escalation, bool from_kernel, bool from_function)
{
    enum look_kind kind = escalation->closeup.look.kind;
    uint64_t cost = closeup_finish(&escalation->closeup, escalation->journal, from_function);
    if (cost)
        escalation->prices[kind] = cost;
    if (escalation->tracepoints)
        cost += tracepoints_collect(escalation->tracepoints, escalation->journal);
    if (escalation->tracepoints && from_kernel)
        tracepoints_finish(TAKE(escalation->tracepoints), escalation->journal);
    return cost;
}

bool escalation_intrudes(const struct escalation *escalation)
{
    const struct closeup *closeup = &escalation->closeup;
    return closeup->child && clock_now() - closeup->look.time.start < LONGEST_INTRUSION;
}

uint64_t escalation_step(struct escalation *escalation, const finding_list *culprits,
                         const struct purse *purse)
{
    bool has_intruded = escalation->closeup.child;
    uint64_t cost = retreat(escalation,
                            !culprits->count || !purse_affords(purse, 0) ||
                                clock_now() - escalation->tracepoints_since >= LONGEST_KERNEL_LOOK,
                            false);
    if (has_intruded)
        return cost;

    const struct finding *first_function = NULL;
    vec_each (finding, culprits) {
        struct suspect suspect = finding->assessment.suspect;
        if (suspect.function && !first_function)
            first_function = finding;
        if (suspect.component && !escalation->tracepoints && !escalation->lacks_kernel &&
            !is_fresh(escalation, LOOK_KERNEL, suspect.component) &&
            affords(escalation, purse, LOOK_KERNEL))
            look_at_kernel(escalation, suspect.component);
    }
    if (first_function && !escalation->never_intrudes && !escalation->tracepoints &&
        first_function->time.end == purse->now &&
        purse->now - first_function->named_at >= LEAST_AGE)
        look_at_function(escalation, first_function->assessment.suspect, purse);
    return cost;
}

uint64_t escalation_end(struct escalation *escalation)
{
    uint64_t cost = retreat(escalation, true, true);
    tracefs_drop(&escalation->tracefs);
    map_free(&escalation->looked_at);
    return cost;
}
