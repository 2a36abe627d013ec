/* Goes straight through a PLT stub that has been bound, with a check in place of a lookup. */
#include "translate/internal.h"

/* One that is not yet bound leads back into its table. */
addr_t stub_target(const struct translator *t, struct module *module, addr_t stub)
{
    addr_t slot = module_plt_slot(t->modules, module, stub);
    addr_t target = 0;
    if (!slot || !process_read(t->modules->process, slot, &target, sizeof target))
        return 0;
    const struct mapping *mapping = maps_find(t->modules->maps, target);
    bool is_unbound = range_has(image_function_at(&module->layout, stub), target);
    return mapping && mapping->executable && !is_unbound ? target : 0;
}

bool stub_expect(ir_list *list, addr_t target)
{
    struct ir_op *last = vec_last(list);
    if (last->kind != IR_JUMP_TO)
        return false;
    last->is_expected = true;
    last->target = target;
    return true;
}
