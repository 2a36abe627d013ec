/* Generated code as tools see it: one module, whose functions come and go. */
#include "image/jit_names.h"
#include "tool/internal.h"
#include "tool/listing.h"
#include "tool/module_file.h"

struct search {
    struct perch_process *process;
    uint32_t probe;
};

/* No site is certain, so none is patched. Data that only looks like a return is never run. */
static void add_sites(const struct perch_function *function, void *context)
{
    const struct search *search = context;
    struct probe *probe = &toolbox.probes.items[search->probe];
    struct hook hook = {HOOK_RESPONSE, search->probe, {function->start, function->end}};
    probe->places++;
    search->process->has_new_modules = true;
    if (probe->options.place == PERCH_AT_ENTRY) {
        site_add(search->process, function->start, hook, (struct surroundings){0});
        return;
    }
    AUTO(listing_free) struct listing listing = listing_of(search->process, hook.function);
    vec_each (insn, &listing.insns)
        if (insn->branch == BRANCH_RETURN)
            site_add(search->process, insn->pc, hook, (struct surroundings){0});
}

/* NULL if the probe is not for generated code. */
static const char *pattern_of(const struct perch_process *process, uint32_t probe)
{
    const struct perch_probe_options *options = &toolbox.probes.items[probe].options;
    return options->place <= PERCH_AT_RETURN && perch_module_matches(process->jit, options->module)
               ? options->name
               : NULL;
}

void jit_places_find(struct perch_process *process, uint32_t probe)
{
    perch_module_functions(process->jit, pattern_of(process, probe), add_sites,
                           &(struct search){process, probe});
}

/* The name may have come before the code. */
void jit_places_notice_return(struct perch_process *process, addr_t pc)
{
    const struct perch_function *function = perch_function_at(process->jit, pc);
    for (uint32_t probe = 1; function && probe < process->probes_seen; probe++) {
        const char *pattern = pattern_of(process, probe);
        if (toolbox.probes.items[probe].options.place == PERCH_AT_RETURN && pattern &&
            jit_function_fits(pattern, function))
            site_add(process, pc,
                     (struct hook){HOOK_RESPONSE, probe, {function->start, function->end}},
                     (struct surroundings){0});
    }
}

static struct perch_module *jit_of(struct perch_process *process)
{
    if (!process->jit)
        process->jit = tool_module_new(
            (struct perch_module){.process = process, .path = "[jit]", .is_jit = true}, -1, -1,
            (struct bytes){0});
    return process->jit;
}

/* Some compilers also name the code that they were built with. */
void tool_process_name_code(struct perch_process *process, struct range range, const char *name)
{
    if (mapped_module_at(process, range.start))
        return;
    struct perch_module *module = jit_of(process);
    if (intervals_first(&module->named, range))
        sites_drop_within(process, range);
    if (!name) {
        intervals_remove(&module->named, range);
        return;
    }
    struct texts *texts = &module->file->texts;
    AUTO(mem_drop) char *short_name = jit_name_shorten(name);
    struct perch_function *function = NEW(struct perch_function);
    *function = (struct perch_function){range.start, range.end, texts_keep(texts, name),
                                        texts_keep(texts, short_name)};
    map_set_pointer(&module->functions, (uintptr_t)function, function);
    intervals_set(&module->named, range, function);
    for (uint32_t probe = 1; probe < process->probes_seen; probe++) {
        const char *pattern = pattern_of(process, probe);
        if (pattern && jit_function_fits(pattern, function))
            add_sites(function, &(struct search){process, probe});
    }
}
