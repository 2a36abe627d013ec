/* perch/flow.h, and what the steps tell of an IFUNC. */
#include "tool/listing.h"
#include "tool/module_file.h"

static void list_flows(const struct insn *insn, const struct insn_view *view, struct flow_list *out)
{
    out->count = 0;
    if (insn->role != INSN_SYSCALL && insn->role != INSN_NATIVE)
        arch->isa->flow(insn, view, out);
}

const struct perch_flow *perch_insn_flow(struct perch_insn *insn, size_t index)
{
    static struct flow_list flows;
    static uint64_t serial;
    if (!insn->flows_serial || insn->flows_serial != serial) {
        insn->flows_serial = ++serial;
        list_flows(insn->insn, insn_view_of(insn), &flows);
    }
    return index < flows.count ? &flows.steps[index] : NULL;
}

static struct range function_of(const struct perch_insn *insn, struct mapped_module **module)
{
    *module = mapped_module_at(insn->process, insn->insn->pc);
    return *module ? image_function_at(&(*module)->layout, insn->insn->pc) : (struct range){0};
}

bool perch_insn_starts_function(struct perch_insn *insn)
{
    struct mapped_module *module;
    return function_of(insn, &module).start == insn->insn->pc;
}

static void note_depths(const struct insn *insn, uint64_t *below_sp, uint64_t *below_fp)
{
    struct insn_view view;
    arch->isa->view(insn, &view);
    for (const struct memory_operand *operand = view.operands;
         operand < view.operands + view.operand_count && !(view.writes & reg_bit(arch->sp));
         operand++) {
        uint64_t depth = (int64_t)operand->displacement < 0 ? -operand->displacement : 0;
        if (operand->base == arch->sp)
            *below_sp = MAX(*below_sp, depth);
        else if (operand->base == arch->frame_pointer)
            *below_fp = MAX(*below_fp, depth);
    }
}

/* A call would overwrite the zone, so only what comes before the first can use it. It is looked for
 * a little at a time, as most functions soon have one. */
static size_t find_red_zone(const struct perch_process *process, struct range function)
{
    const uint64_t at_once = 256;
    uint64_t below_sp = 0;
    uint64_t below_fp = 0;
    bool calls = false;
    for (addr_t at = function.start, before = 0; at < function.end && at != before && !calls;) {
        struct range part = {before = at, MIN(at + at_once + MAX_INSN_SIZE, function.end)};
        AUTO(listing_free) struct listing listing = listing_of(process, part);
        for (size_t i = 0; i < listing.insns.count && at < before + at_once && !calls; i++) {
            const struct insn *insn = &listing.insns.items[i];
            calls = insn->branch == BRANCH_CALL || insn->branch == BRANCH_INDIRECT_CALL;
            note_depths(insn, &below_sp, &below_fp);
            at = insn_end(insn);
        }
    }
    return MIN(align_up(MAX(below_sp, calls ? 0 : below_fp), sizeof(addr_t)), arch->red_zone);
}

size_t perch_insn_red_zone(struct perch_insn *insn)
{
    struct mapped_module *module;
    struct range function = function_of(insn, &module);
    if (!arch->red_zone || !function.start)
        return 0;
    if (!map_get(&module->red_zones, function.start))
        map_set(&module->red_zones, function.start, find_red_zone(insn->process, function) + 1);
    return map_get(&module->red_zones, function.start) - 1;
}

/* Of the general registers and then the temporaries, where that is known; else 0. */
typedef uint64_t constants[MAX_REGISTERS + PERCH_TEMPORARIES];

static uint64_t *constant_in(constants known, struct perch_datum datum)
{
    if (datum.holder == PERCH_IN_REGISTER)
        return &known[datum.number];
    return datum.holder == PERCH_IN_TEMPORARY ? &known[MAX_REGISTERS + datum.number] : NULL;
}

/* Returns what the step makes of constants, or 0. */
static uint64_t fold(constants known, const struct perch_flow *step)
{
    const uint64_t *first = constant_in(known, step->from[0]);
    uint64_t *to = constant_in(known, step->to);
    uint64_t value = 0;
    if (step->deed == PERCH_FLOW_COPY)
        value = first ? *first : step->constant;
    else if (step->deed == PERCH_FLOW_ADD && first && *first &&
             step->from[1].holder == PERCH_IN_CONSTANT)
        value = *first + step->constant;
    if (to)
        *to = value;
    return to ? value : 0;
}

/* A resolver returns one of the functions whose addresses it takes. */
static void find_choices(const struct mapped_module *module, struct range resolver,
                         address_list *out)
{
    AUTO(listing_free) struct listing listing = listing_of(module->module->process, resolver);
    constants known = {0};
    vec_each (insn, &listing.insns) {
        struct insn_view view;
        struct flow_list flows;
        arch->isa->view(insn, &view);
        list_flows(insn, &view, &flows);
        for (size_t i = 0; i < flows.count; i++) {
            addr_t value = fold(known, &flows.steps[i]);
            if (value && !insn->is_page && mapped_function_at(module, value).start == value)
                vec_push(out, value);
        }
    }
}

static bool is_named(const struct image_alias *alias, const char *symbol)
{
    size_t length = strlen(symbol);
    return !strncmp(alias->symbol.stem, symbol, length) && strchr("@", alias->symbol.stem[length]);
}

size_t perch_module_implementations(struct perch_module *module, const char *symbol,
                                    void (*visit)(perch_addr, void *), void *context)
{
    if (!module || !symbol)
        return 0;
    const struct image_aliases *aliases = module_file_aliases(module->file);
    const struct mapped_module *mapped =
        module->process ? mapped_module_at(module->process, module->code.start) : NULL;
    address_list starts = {0};
    vec_each (alias, &aliases->sorted)
        if (is_named(alias, symbol))
            vec_push(&starts, alias->symbol.range.start + module->bias);
    vec_each (alias, &aliases->ifuncs)
        if (mapped && is_named(alias, symbol))
            find_choices(mapped,
                         mapped_function_at(mapped, alias->symbol.range.start + module->bias),
                         &starts);
    size_t count = starts.count;
    for (size_t i = 0; visit && i < count; i++)
        visit(starts.items[i], context);
    vec_free(&starts);
    return count;
}
