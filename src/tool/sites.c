/* The places in a process where probes are, and which of them have changed. */
#include "tool/internal.h"

void site_add(struct perch_process *process, addr_t pc, struct hook hook, struct surroundings known)
{
    struct site *site = map_get_pointer(&process->sites, pc);
    if (!site)
        map_set_pointer(&process->sites, pc, site = NEW(struct site));
    site->is_doubtful |= !known.is_certain;
    site->next_way_in =
        site->hooks.count ? MIN(site->next_way_in, known.next_way_in) : known.next_way_in;
    vec_each (other, &site->hooks)
        if (other->probe == hook.probe && other->role == hook.role)
            return;
    vec_push(&site->hooks, hook);
}

void sites_add_everywhere(struct perch_process *process, uint32_t probe)
{
    vec_each (other, &process->everywhere)
        if (*other == probe)
            return;
    vec_push(&process->everywhere, probe);
}

void sites_drop_within(struct perch_process *process, struct range range)
{
    address_list gone = {0};
    map_each (entry, &process->sites)
        if (range_has(range, entry->key))
            vec_push(&gone, entry->key);
    vec_each (pc, &gone) {
        struct site *site = map_get_pointer(&process->sites, *pc);
        vec_free(&site->hooks);
        free(site);
        map_remove(&process->sites, *pc);
    }
    vec_free(&gone);
}

static uint64_t mix(uint64_t signature, uint64_t more)
{
    signature = (signature + more + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return signature ^ signature >> 32;
}

/* 0 if nothing is on there. */
static uint64_t signature_of(const struct site *site)
{
    uint64_t signature = 0;
    vec_each (hook, &site->hooks)
        if (hook_is_live(hook))
            signature = mix(signature, (uint64_t)hook->probe << 8 | hook->role);
    return signature;
}

static void add_without_module(struct perch_process *process, uint32_t number)
{
    struct probe *probe = &toolbox.probes.items[number];
    if (probe->options.place != PERCH_AT_CLASS)
        return;
    probe->places++;
    sites_add_everywhere(process, number);
}

static void find_new_places(struct perch_process *process)
{
    for (size_t i = MAX(process->probes_seen, 1U); i < toolbox.probes.count; i++) {
        add_without_module(process, (uint32_t)i);
        jit_places_find(process, (uint32_t)i);
    }
    process->probes_seen = toolbox.probes.count;
    vec_each (item, &process->modules) {
        struct mapped_module *module = *item;
        for (size_t i = MAX(module->probes_seen, 1U);
             i < toolbox.probes.count && !module->module->is_unloaded; i++)
            places_find(process, module, (uint32_t)i);
        module->probes_seen = toolbox.probes.count;
    }
}

bool sites_are_behind(const struct perch_process *process)
{
    return process->has_new_modules || process->probe_generation != toolbox.probe_generation;
}

void sites_catch_up(struct perch_process *process, struct site_changes *out)
{
    process->has_new_modules = false;
    process->probe_generation = toolbox.probe_generation;
    find_new_places(process);
    map_each (entry, &process->sites) {
        struct site *site = map_pointer(entry->value);
        uint64_t signature = signature_of(site);
        if (signature != site->signature)
            vec_push(&out->places, entry->key);
        site->signature = signature;
    }
    uint64_t signature = 0;
    vec_each (number, &process->everywhere)
        if (toolbox.probes.items[*number].is_wanted)
            signature = mix(signature, *number);
    out->is_everywhere |= signature != process->everywhere_signature;
    process->everywhere_signature = signature;
}

static bool is_anywhere(const struct site *site)
{
    vec_each (hook, &site->hooks)
        if (toolbox.probes.items[hook->probe].options.place > PERCH_AT_RETURN)
            return true;
    return false;
}

const char *sites_list(const struct perch_process *process, live_site_list *out)
{
    map_each (entry, &process->sites) {
        const struct site *site = map_pointer(entry->value);
        if (site->signature)
            vec_push(out, (struct live_site){entry->key, site->signature, site->next_way_in,
                                             !site->is_doubtful, is_anywhere(site)});
    }
    vec_each (number, &process->everywhere) {
        const struct probe *probe = &toolbox.probes.items[*number];
        if (probe->is_wanted)
            return probe->options.place == PERCH_AT_CLASS
                       ? "a probe is on a class of instructions"
                       : "a function with a return probe may end in an indirect jump";
    }
    return toolbox.needs_cache ? "a tool overrides a function" : NULL;
}
