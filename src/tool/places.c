/* From what a probe names to the instructions that it is on.
 *
 * A return probe is on the function's own return instructions, so it needs no memory of the call
 * and changes no return address. Only a tail call must be remembered, until a callee returns for
 * it. */
#include "arch/backend.h"
#include "tool/listing.h"

#include <stdio.h>

enum {
    MOST_CALLEES = 64, /* to follow through tail calls */
    LONGEST_EXCLUSIVE = 32,
};

struct search {
    struct perch_process *process;
    struct mapped_module *module;
    uint32_t probe;
};

static bool starts_function(const struct search *search, addr_t pc)
{
    return mapped_function_at(search->module, pc).start == pc ||
           image_function_at(&search->module->layout, pc).start == pc;
}

/* What looks like padding may be the start of the next function, or of a block. */
static addr_t next_way_in(const struct search *search, const struct listing *listing, addr_t pc)
{
    addr_t next = pc + 1;
    while (next < pc + PATCH_CONTEXT && !starts_function(search, next))
        next++;
    vec_each (insn, &listing->insns) {
        if (branch_is_direct(insn->branch) && insn->target > pc)
            next = MIN(next, insn->target);
        if (insn->branch == BRANCH_INDIRECT_JUMP && pc < vec_last(&listing->insns)->pc)
            return pc;
    }
    return next;
}

static void add(const struct search *search, enum hook_role role, addr_t pc, struct range function,
                struct surroundings known)
{
    site_add(search->process, pc, (struct hook){role, search->probe, function}, known);
}

static struct surroundings around(const struct search *search, const struct listing *listing,
                                  addr_t pc)
{
    return (struct surroundings){listing->is_certain,
                                 toolbox.needs_cache ? pc : next_way_in(search, listing, pc)};
}

/* A jump out of an exclusive sequence would fail it for good. */
static bool may_hold_patch(const struct listing *listing, addr_t pc)
{
    size_t since_opening = LONGEST_EXCLUSIVE;
    vec_each (insn, &listing->insns) {
        if (insn->pc == pc)
            return listing->is_certain && since_opening >= LONGEST_EXCLUSIVE;
        since_opening = insn->monitor == MONITOR_OPENS ? 0 : since_opening + 1;
    }
    return false;
}

static void at_address(addr_t pc, void *context)
{
    const struct search *search = context;
    struct range function = mapped_function_at(search->module, pc);
    AUTO(listing_free) struct listing listing = listing_of(search->process, function);
    toolbox.probes.items[search->probe].places++;
    add(search, HOOK_RESPONSE, pc, function,
        (struct surroundings){may_hold_patch(&listing, pc), pc});
}

/* A landing pad must stay, and changes no argument. The next instruction will do, unless a loop
 * comes back to it. */
static addr_t entry_of(const struct search *search, struct range function)
{
    struct range first = {function.start, MIN(function.end, function.start + MAX_INSN_SIZE)};
    AUTO(listing_free) struct listing start = listing_of(search->process, first);
    if (start.insns.count < 2 || !cpu_is_landing_pad(start.insns.items))
        return function.start;
    addr_t next = insn_end(start.insns.items);
    AUTO(listing_free) struct listing whole = listing_of(search->process, function);
    vec_each (insn, &whole.insns)
        if (branch_is_direct(insn->branch) && insn->target == next)
            return function.start;
    return next;
}

/* Only a function of a few bytes has padding that near its entry. */
static void add_entry(const struct search *search, enum hook_role role, struct range function)
{
    addr_t pc = toolbox.needs_cache ? function.start : entry_of(search, function);
    struct surroundings known = {true, pc};
    if (range_size(function) < PAD_SIZE && !toolbox.needs_cache) {
        AUTO(listing_free) struct listing listing = listing_of(search->process, function);
        known.next_way_in = next_way_in(search, &listing, pc);
    }
    add(search, role, pc, function, known);
}

static void at_entry(const struct perch_function *function, void *context)
{
    const struct search *search = context;
    toolbox.probes.items[search->probe].places++;
    add_entry(search, HOOK_RESPONSE, (struct range){function->start, function->end});
}

static bool read_anything(void *context, addr_t address, void *out, size_t size)
{
    (void)context;
    (void)address;
    memset(out, 1, size);
    return true;
}

/* Whether the stack is as at the function's entry, or there is no table to say. */
static bool may_have_no_frame(struct mapped_module *module, addr_t pc)
{
    const addr_t any = MIB(1);
    const struct image_layout *layout = &module->layout;
    struct frame_state state = {.known = UINT32_MAX, .pc = pc, .is_interrupted = true};
    struct frame_request request = {&(struct image_memory){read_anything, NULL}, layout->bias,
                                    dwarf_number_of(arch->sp)};
    for (size_t i = 0; i < FRAME_REGISTERS; i++)
        state.regs[i] = any;
    struct image_frames *frames = mapped_frames(module);
    return !frames || image_frames_step(frames, request, &state) != FRAME_STEPPED ||
           state.regs[request.sp] == any + (arch->link == NO_REGISTER ? sizeof any : 0);
}

/* The function, the parts that the compiler has moved away, and what they jump to in the end. */
struct exits {
    const struct search *search;
    struct range function;
    VEC(struct part {
        struct search where; /* its module may be another */
        struct range range;
        bool is_own;
    }) parts;
    address_list own_returns;
    bool has_tail_calls;
};

/* Moves on to the function that a PLT stub is bound to. That never changes again. */
static void pass_stub(struct search *search, addr_t *pc)
{
    const struct code_source *code = &search->process->code;
    uint8_t stub[UINT8_MAX];
    struct bytes bytes = {stub, arch->isa->longest_stub};
    const struct perch_function *named = perch_function_at(search->module->module, *pc);
    addr_t slot = !named && code->read(code->context, *pc, stub, bytes.size)
                      ? arch->isa->plt_slot(bytes, *pc)
                      : 0;
    addr_t callee = 0;
    if (!slot || !code->read(code->context, slot, &callee, sizeof callee))
        return;
    vec_each (module, &search->process->modules) {
        struct search there = {search->process, *module, search->probe};
        if (!(*module)->module->is_unloaded && range_has((*module)->module->code, callee) &&
            starts_function(&there, callee)) {
            *search = there;
            *pc = callee;
        }
    }
}

static void follow(struct exits *exits, struct search where, addr_t pc, bool is_own)
{
    pass_stub(&where, &pc);
    vec_each (part, &exits->parts)
        if (range_has(part->range, pc))
            return;
    struct range range = mapped_function_at(where.module, pc);
    if (range_size(range) && exits->parts.count < MOST_CALLEES)
        vec_push(&exits->parts, (struct part){where, range, is_own});
    else
        sites_add_everywhere(where.process, where.probe);
}

static bool is_in_own_part(const struct exits *exits, addr_t pc)
{
    vec_each (part, &exits->parts)
        if (part->is_own && range_has(part->range, pc))
            return true;
    return false;
}

static void look_at_jump(struct exits *exits, struct part part, const struct listing *listing,
                         const struct insn *insn)
{
    const struct search *search = &part.where;
    bool is_direct = insn->branch != BRANCH_INDIRECT_JUMP;
    if (is_direct && (range_has(part.range, insn->target) || is_in_own_part(exits, insn->target)))
        return;
    bool is_tail_call = may_have_no_frame(search->module, insn->pc);
    if (is_direct)
        follow(exits, part.where, insn->target, part.is_own && !is_tail_call);
    else if (is_tail_call)
        sites_add_everywhere(search->process, search->probe);
    if (is_tail_call && part.is_own) {
        exits->has_tail_calls = true;
        add(search, HOOK_TAIL_CALL, insn->pc, exits->function, around(search, listing, insn->pc));
    }
}

static void look_at_part(struct exits *exits, struct part part)
{
    AUTO(listing_free) struct listing listing = listing_of(part.where.process, part.range);
    vec_each (insn, &listing.insns) {
        enum branch_kind kind = insn->branch;
        if (kind == BRANCH_RETURN)
            add(exits->search, part.is_own ? HOOK_RESPONSE : HOOK_TAIL_RETURN, insn->pc,
                exits->function, around(&part.where, &listing, insn->pc));
        if (kind == BRANCH_RETURN && part.is_own)
            vec_push(&exits->own_returns, insn->pc);
        if (kind == BRANCH_JUMP || kind == BRANCH_CONDITIONAL || kind == BRANCH_INDIRECT_JUMP)
            look_at_jump(exits, part, &listing, insn);
    }
}

/* A conditional tail call may be noted and not made, so its own returns end that too. */
static void at_returns(const struct perch_function *function, void *context)
{
    struct exits exits = {.search = context, .function = {function->start, function->end}};
    toolbox.probes.items[exits.search->probe].places++;
    vec_push(&exits.parts, (struct part){*exits.search, exits.function, true});
    for (size_t i = 0; i < exits.parts.count; i++)
        look_at_part(&exits, exits.parts.items[i]);
    for (size_t i = 0; i < exits.own_returns.count && exits.has_tail_calls; i++)
        add(exits.search, HOOK_TAIL_RETURN, exits.own_returns.items[i], exits.function,
            (struct surroundings){true, UINT64_MAX});
    vec_free(&exits.parts);
    vec_free(&exits.own_returns);
}

void semaphore_add(const struct process *process, addr_t address, int amount)
{
    uint16_t count;
    if (!process_read(process, address, &count, sizeof count) || count + amount < 0)
        return;
    count = (uint16_t)(count + amount);
    process_write(process, address, &count, sizeof count);
}

static void warn_of_ifunc(struct probe *probe, struct perch_module *module)
{
    const char *name = probe->options.name;
    if (probe->names_ifunc || !module_has_ifunc(module, name))
        return;
    probe->names_ifunc = true;
    (void)fprintf(stderr,
                  "perch: warning: %s is an IFUNC in %s, so calls go to another function; name "
                  "those, such as '__%s_*', which may take the library's debug file\n",
                  perch_escape(name), perch_escape(module->path), perch_escape(name));
}

/* A jump there would never be reached. */
static bool is_inside_instruction(const struct search *search, addr_t pc)
{
    AUTO(listing_free)
    struct listing listing = listing_of(search->process, mapped_function_at(search->module, pc));
    vec_each (insn, &listing.insns) {
        if (!listing.is_certain || pc <= insn->pc || pc >= insn_end(insn))
            continue;
        addr_t start = listing.range.start;
        toolbox.probes.items[search->probe].places++;
        toolbox_fail(advise(
            fail("a probe at offset %lu of its function is inside an instruction", pc - start),
            "the nearest start at %lu and %lu", insn->pc - start, insn_end(insn) - start));
        return true;
    }
    return false;
}

void places_find(struct perch_process *process, struct mapped_module *module, uint32_t probe)
{
    const struct perch_probe_options *options = &toolbox.probes.items[probe].options;
    struct perch_module *names = module->module;
    struct search search = {process, module, probe};
    size_t before = toolbox.probes.items[probe].places;
    addr_t address = options->number + (options->module ? names->bias : 0);
    /* glibc's loader has copies of strlen and the like, which are not the program's. */
    if (!perch_module_matches(names, options->module) ||
        (!options->module && options->name && perch_module_matches(names, "ld-linux*")))
        return;
    if (options->name && options->place != PERCH_AT_LINE)
        warn_of_ifunc(&toolbox.probes.items[probe], names);
    if (options->place == PERCH_AT_ENTRY)
        perch_module_functions(names, options->name, at_entry, &search);
    else if (options->place == PERCH_AT_RETURN)
        perch_module_functions(names, options->name, at_returns, &search);
    else if (options->place == PERCH_AT_LINE)
        perch_module_line(names, options->name, (uint32_t)options->number, at_address, &search);
    else if (options->place == PERCH_AT_ADDRESS && range_has(names->code, address) &&
             !is_inside_instruction(&search, address))
        at_address(address, &search);
    if (options->semaphore && toolbox.probes.items[probe].places != before) {
        vec_push(&module->semaphores, options->semaphore + names->bias);
        semaphore_add(process->live, *vec_last(&module->semaphores), 1);
    }
}

static void at_loader(const struct perch_function *function, void *context)
{
    add_entry(context, HOOK_LOADER, (struct range){function->start, function->end});
}

/* A loader calls this function for debuggers, before and after each change to the modules. */
void places_find_loader(struct perch_process *process, struct mapped_module *module)
{
    if (!toolbox.needs_cache && perch_module_matches(module->module, "ld[-.]*"))
        perch_module_functions(module->module, "_dl_debug_state", at_loader,
                               &(struct search){process, module, 0});
}
