/* Translating hot code while the target still runs natively: what the lists on disk name, and if
 * they name little, what samples of its threads show. */
#include "control/internal.h"

#define SAMPLE_EVERY (4 * MILLISECOND)
#define LONGEST_SAMPLING (160 * MILLISECOND)
#define LONGEST_TRANSLATING (500 * MILLISECOND)

enum {
    MOST_THREADS = 512,
    ENOUGH_ENTRIES = 200,
    SAMPLED_FORESIGHT = 1
};

/* A process that joins a window has no time to spare, and a program that has just begun is not hot.
 * Its threads must be gathered again afterwards, which for very many would take too long. */
bool warmup_begin(struct attachment *a)
{
    struct warmup *warmup = &a->space.warmup;
    bool is_first = !a->has_had_cache;
    a->has_had_cache = true;
    if (!is_first || a->is_newborn || a->settings->may_patch || a->closes_at ||
        a->threads.count > MOST_THREADS || codebase_is_busy_elsewhere(a, PHASE_GATHERING))
        return false;
    *warmup = (struct warmup){.stage = WARMUP_RECALLING, .since = clock_now()};
    return true;
}

void warmup_end(struct warmup *warmup)
{
    sampler_free(warmup->sampler);
    *warmup = (struct warmup){0};
}

static void enter_stage(struct warmup *warmup, enum warmup_stage stage)
{
    warmup->stage = stage;
    warmup->since = clock_now();
}

static void recall_next_module(struct attachment *a, struct codebase *base)
{
    struct warmup *warmup = &a->space.warmup;
    struct module *module;
    if (!base->is_cold && modules_anticipate(&base->modules, 0, &warmup->next_mapping, &module)) {
        warmup->entries += module ? memory_recall(base, module) : 0;
    } else if (warmup->entries >= ENOUGH_ENTRIES) {
        enter_stage(warmup, WARMUP_TRANSLATING);
    } else {
        warmup->sampler = sampler_start(a->process, &a->space.maps);
        enter_stage(warmup, WARMUP_SAMPLING);
    }
}

/* The function is taken up first. A thread that enters the cache returns through lookups. */
static void expect_around(struct codebase *base, addr_t pc)
{
    struct module *module = modules_find(&base->modules, pc);
    addr_t function = module ? image_function_at(&module->layout, pc).start : 0;
    if (!function)
        return;
    struct expectation call = {.pc = function,
                               .arrival = ARRIVAL_CALL,
                               .is_indirect = true,
                               .foresight = SAMPLED_FORESIGHT};
    translator_expect(base->translator, (struct expectation){.pc = pc,
                                                             .arrival = ARRIVAL_JUMP,
                                                             .is_indirect = true,
                                                             .needs_block = true});
    translator_expect(base->translator, call);
    memory_note(base, call);
}

/* A process that hardly runs, or that cannot be sampled, is not waited for. */
static bool has_sampled_enough(struct warmup *warmup, uint64_t now)
{
    uint64_t elapsed = now - warmup->since;
    size_t samples = sampler_collect(warmup->sampler);
    size_t addresses = sampler_addresses(warmup->sampler)->count;
    bool is_small = addresses < elapsed / (MILLISECOND / 4) || samples < elapsed / SAMPLE_EVERY;
    return elapsed >= LONGEST_SAMPLING || (elapsed >= 2 * SAMPLE_EVERY && is_small);
}

static void finish_sampling(struct warmup *warmup, struct codebase *base)
{
    AUTO(map_free) struct map tried = {0};
    map_each (address, sampler_addresses(warmup->sampler)) {
        const struct mapping *mapping = maps_find(base->modules.maps, address->key);
        if (mapping && !map_get(&tried, mapping->range.start)) {
            map_set(&tried, mapping->range.start, true);
            modules_ready_at(&base->modules, address->key);
        }
        expect_around(base, address->key);
    }
    sampler_free(TAKE(warmup->sampler));
    enter_stage(warmup, WARMUP_TRANSLATING);
}

/* What is read now is read unwatched, so all members wait until each has finished. */
uint64_t warmup_advance(struct attachment *a, uint64_t now)
{
    struct warmup *warmup = &a->space.warmup;
    struct codebase *base = codebase_through(a);
    if (warmup->stage == WARMUP_NONE)
        return now + POLL_EVERY;
    if (translator_prepare(base->translator))
        return now;
    if (warmup->stage == WARMUP_RECALLING) {
        recall_next_module(a, base);
    } else if (warmup->stage == WARMUP_SAMPLING) {
        if (!has_sampled_enough(warmup, now))
            return now + SAMPLE_EVERY;
        finish_sampling(warmup, base);
    } else if (!translator_work_ahead(base->translator) ||
               now - warmup->since > LONGEST_TRANSLATING) {
        warmup_end(warmup);
    }
    return now;
}

bool warmup_is_under_way(const struct codebase *base)
{
    vec_each (member, &base->members)
        if ((*member)->space.warmup.stage != WARMUP_NONE && (*member)->phase == PHASE_DUE)
            return true;
    return false;
}
