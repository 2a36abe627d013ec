/* The translator's side of plans. */
#include "translate/internal.h"

bool planning_decode(const struct planning *planning, addr_t pc, struct insn *out)
{
    struct translator *t = planning->translator;
    struct module *module = translator_module_at(t, pc);
    if (!module || module->is_generated || module->is_stale)
        return false;
    module_decode(t->modules, module, pc, out);
    return out->role == INSN_PLAIN && out->monitor == MONITOR_UNUSED && !out->begins_transaction;
}

bool planning_has_code_for(const struct planning *planning, addr_t pc)
{
    return entry_translated(planning->translator, VERSION_RECORDING, pc);
}

/* Plans go with any purge. */
void translator_forget_plans(struct translator *t, const addr_t *blocks, size_t count)
{
    t->has_forgotten = true;
    map_clear(&t->hot_blocks);
    for (size_t i = 0; i < count; i++) {
        map_set(&t->hot_blocks, blocks[i], true);
        const struct entry *entry = entry_translated(t, VERSION_RECORDING, blocks[i]);
        if (entry)
            entry->region->is_forgotten = true;
    }
}

bool planning_may_own(const struct planning *planning, addr_t pc)
{
    const struct modules *modules = planning->translator->modules;
    return !planning_has_code_for(planning, pc) &&
           modules_find(modules, pc) == modules_find(modules, planning->start);
}
