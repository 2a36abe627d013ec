#include "translate/modules.h"

#include "arch/arch.h"
#include "target/likeness.h"
#include "translate/exclusive.h"

#include <unistd.h>

/* A sparse module goes on a little into the next, for code that runs across. */
#define SPARSE_SIZE MIB(256)
#define SPARSE_OVERLAP KIB(256)

static size_t page_count(const struct module *module)
{
    return range_size(module->mapping.range) / MODULE_PAGE_SIZE;
}

void module_free(struct module *module)
{
    munmap(module->copy, range_size(module->mapping.range));
    image_layout_free(&module->layout);
    image_frames_free(module->frames);
    vec_free(&module->rseq);
    free((char *)module->mapping.name);
    free(module->has_page);
    map_each (entry, &module->pages)
        code_page_free(map_pointer(entry->value));
    map_free(&module->pages);
    free(module);
}

void modules_free(struct modules *modules)
{
    vec_each (module, &modules->list)
        module_free(*module);
    vec_free(&modules->list);
}

static const char *obstacle_in(const struct maps *maps, const struct mapping *mapping)
{
    if (!mapping || !mapping->executable || !strcmp(mapping->name, "[vsyscall]"))
        return "no_code";
    return maps_may_change_unseen(maps, mapping) && !code_can_run_in(mapping) ? "writable_code"
                                                                              : NULL;
}

/* The kernel may have split the mapping or merged it with others. */
static bool is_still_mapped(const struct maps *maps, const struct module *module)
{
    const struct mapping *then = &module->mapping;
    for (addr_t address = then->range.start; address < then->range.end;) {
        const struct mapping *now = maps_find(maps, address);
        if (!now || !mapping_same_file(now, then) ||
            (!module->is_generated && (!now->executable || maps_may_change_unseen(maps, now))))
            return false;
        if (then->inode && now->range.start - now->offset != then->range.start - then->offset)
            return false;
        address = now->range.end;
    }
    return true;
}

void modules_review(struct modules *modules)
{
    vec_each (module, &modules->list)
        if (!(*module)->is_sparse && !is_still_mapped(modules->maps, *module))
            (*module)->is_stale = true;
}

struct code_page *module_find_page(const struct module *module, addr_t address)
{
    return map_get_pointer(&module->pages, align_down(address, (uint64_t)getpagesize()));
}

/* What cannot be read cannot check itself. */
bool modules_trust_permission(const struct modules *modules, const struct mapping *mapping)
{
    return code_is_read_only_in(mapping) && !(modules->distrusts_permissions && mapping->readable);
}

struct code_page *module_page_at(const struct modules *modules, struct module *module,
                                 addr_t address)
{
    struct code_page *page = module_find_page(module, address);
    if (page || !modules->process || !range_has(module->mapping.range, address))
        return page;
    const struct mapping *mapping = maps_find(modules->maps, address);
    addr_t start = align_down(address, (uint64_t)getpagesize());
    if (code_can_run_in(mapping))
        page = code_page_read(modules->process, mapping, start,
                              module->copy + (start - module->mapping.range.start));
    if (!page)
        return NULL;
    page->guard = modules_trust_permission(modules, mapping) ? GUARD_PERMISSION : GUARD_NONE;
    map_set_pointer(&module->pages, start, page);
    return page;
}

static struct module *find_sparse(const struct modules *modules, addr_t pc)
{
    vec_each (module, &modules->list)
        if ((*module)->is_sparse && (*module)->mapping.range.start == align_down(pc, SPARSE_SIZE))
            return *module;
    return NULL;
}

struct module *modules_find(const struct modules *modules, addr_t pc)
{
    vec_each (module, &modules->list)
        if (!(*module)->is_sparse && range_has((*module)->mapping.range, pc))
            return *module;
    struct module *sparse = find_sparse(modules, pc);
    return sparse && module_find_page(sparse, pc) ? sparse : NULL;
}

/* The part of the mapping around the address that is no other module's. */
static struct mapping unclaimed_part(const struct modules *modules, struct mapping mapping,
                                     addr_t pc)
{
    vec_each (module, &modules->list) {
        struct range taken = (*module)->mapping.range;
        if ((*module)->is_sparse || !range_overlaps(taken, mapping.range))
            continue;
        if (taken.start > pc) {
            mapping.range.end = taken.start;
        } else {
            mapping.offset += taken.end - mapping.range.start;
            mapping.range.start = taken.end;
        }
    }
    return mapping;
}

/* NULL if there is no memory. */
static struct module *module_new(struct mapping mapping)
{
    void *copy = mmap(NULL, range_size(mapping.range), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (copy == MAP_FAILED)
        return NULL;
    struct module *module = NEW(struct module);
    module->mapping = mapping;
    module->mapping.name = text_copy(mapping.name);
    module->copy = copy;
    module->next_to_verify = page_count(module);
    return module;
}

struct module *modules_sparse_at(struct modules *modules, addr_t pc)
{
    struct module *module = find_sparse(modules, pc);
    if (module)
        return module;
    addr_t start = align_down(pc, SPARSE_SIZE);
    module = module_new(
        (struct mapping){.range = {start, start + SPARSE_SIZE + SPARSE_OVERLAP}, .name = ""});
    if (!module)
        return NULL;
    module->is_generated = module->is_sparse = true;
    vec_push(&modules->list, module);
    return module;
}

/* Takes over the layout, which may be empty. */
static struct module *add_whole(struct modules *modules, const struct mapping *mapping, addr_t pc,
                                struct image_layout *layout)
{
    struct module *module = module_new(unclaimed_part(modules, *mapping, pc));
    if (!module) {
        image_layout_free(layout);
        return NULL;
    }
    module->layout = *layout;
    module->is_elf = layout->code.count;
    module->is_generated = maps_may_change_unseen(modules->maps, mapping) ||
                           (!module->is_elf && mapping->readable &&
                            !maps_is_part_of_module(modules->process, modules->maps, mapping));
    rseq_find_sections(modules->process, modules->maps, mapping, modules->rseq_signature,
                       &module->rseq);
    if (!module->is_generated)
        module->has_page = mem_zeroed(page_count(module), sizeof *module->has_page);
    vec_push(&modules->list, module);
    return module;
}

struct module *modules_at(struct modules *modules, addr_t pc, const char **obstacle)
{
    struct module *module = modules_find(modules, pc);
    if (module)
        return module;

    const struct mapping *mapping = maps_find(modules->maps, pc);
    *obstacle = obstacle_in(modules->maps, mapping);
    if (*obstacle)
        return NULL;

    struct image_layout layout = {0};
    bool is_elf = (mapping->inode || !mapping->writable) &&
                  maps_read_layout(modules->process, modules->maps, mapping, &layout);
    if (is_elf || (mapping->inode && !maps_may_change_unseen(modules->maps, mapping)))
        module = add_whole(modules, mapping, pc, &layout);
    else
        module = modules_sparse_at(modules, pc);
    *obstacle = module ? NULL : "no_memory";

    /* What was read from a process as it ended must not mislead others. */
    if (module && !module->is_sparse && !process_memory_is_alive(modules->process)) {
        module_free(modules->list.items[--modules->list.count]);
        *obstacle = "no_code";
        return NULL;
    }
    return module;
}

/* The loader protects this part of the data when it has finished with it. */
static bool is_relocated(const struct modules *modules, const struct module *module)
{
    addr_t start = module->layout.relocated_data;
    const struct mapping *mapping = maps_find(modules->maps, start);
    return (module->is_elf && !module->layout.is_dynamic) ||
           (start && mapping && !mapping->writable && mapping_same_file(mapping, &module->mapping));
}

struct module *modules_ready_at(struct modules *modules, addr_t pc)
{
    const char *obstacle;
    size_t count = modules->list.count;
    struct module *module = modules_at(modules, pc, &obstacle);
    /* Until then, its restartable sequences cannot be found. */
    if (modules->list.count == count || module->is_sparse || is_relocated(modules, module))
        return module;
    module_free(module);
    modules->list.count--;
    return NULL;
}

bool modules_anticipate(struct modules *modules, uint64_t size, size_t *next, struct module **out)
{
    while (*next < modules->maps->list.count) {
        const struct mapping *mapping = &modules->maps->list.items[(*next)++];
        if (mapping->executable && mapping->inode && range_size(mapping->range) >= size) {
            *out = modules_ready_at(modules, mapping->range.start);
            return true;
        }
    }
    return false;
}

void modules_expect_rseq_signature(struct modules *modules, uint32_t signature)
{
    modules->rseq_signature = signature == arch->rseq_signature ? 0 : signature;
    if (!modules->rseq_signature)
        return;
    while (modules->list.count)
        module_free(modules->list.items[--modules->list.count]);
}

/* With no process, it only says whether the page has been read. A page that others could have read
 * must not look unreadable to them, so that makes the module stale. */
static bool read_page(const struct modules *modules, struct module *module, size_t page)
{
    const struct process *process = modules->process;
    if (page >= page_count(module))
        return false;
    if (module->is_generated) {
        const struct code_page *own =
            module_page_at(modules, module, module->mapping.range.start + page * MODULE_PAGE_SIZE);
        return own && (own->can_run || !process);
    }
    if (module->has_page[page] || !process)
        return module->has_page[page];
    size_t offset = page * MODULE_PAGE_SIZE;
    addr_t start = module->mapping.range.start + offset;
    bool is_read = process_read(process, start, module->copy + offset, MODULE_PAGE_SIZE);
    bool is_patched =
        is_read && modules->is_shared && module->mapping.inode &&
        !likeness_shows_file(process, (struct range){start, start + MODULE_PAGE_SIZE});
    if (is_patched)
        *modules->is_patched = true;
    module->is_stale |= is_patched || (!is_read && !process_memory_is_alive(process));
    module->has_page[page] = is_read && !is_patched;
    return module->has_page[page];
}

/* A whole instruction's worth, unless the module ends first. */
static struct bytes code_at(const struct modules *modules, struct module *module, addr_t pc)
{
    size_t offset = pc - module->mapping.range.start;
    size_t page = offset / MODULE_PAGE_SIZE;
    size_t size = MODULE_PAGE_SIZE - offset % MODULE_PAGE_SIZE;
    if (!read_page(modules, module, page))
        return (struct bytes){0};
    if (size < MAX_INSN_SIZE && read_page(modules, module, page + 1))
        size += MODULE_PAGE_SIZE;
    return (struct bytes){module->copy + offset, size};
}

struct place_of_code {
    const struct modules *modules;
    struct module *module;
};

static void decode_alone(const void *context, addr_t pc, struct insn *out)
{
    const struct place_of_code *place = context;
    if (rseq_section_at(&place->module->rseq, pc))
        *out = (struct insn){.pc = pc, .role = INSN_NATIVE};
    else
        arch->isa->decode(code_at(place->modules, place->module, pc), pc, out);
}

void module_decode(const struct modules *modules, struct module *module, addr_t pc,
                   struct insn *out)
{
    struct place_of_code place = {modules, module};
    decode_alone(&place, pc, out);
    if (out->monitor == MONITOR_OPENS)
        exclusive_examine((struct code_reader){decode_alone, &place}, out);
    /* No check can stand within a sequence, and one in front of it covers only a straight line. */
    if (out->sequence_turns && module->is_generated)
        exclusive_give_up(out);
}

addr_t module_plt_slot(const struct modules *modules, struct module *module, addr_t pc)
{
    return arch->isa->plt_slot(code_at(modules, module, pc), pc);
}

struct insn module_next_branch(const struct modules *modules, struct module *module, addr_t pc)
{
    for (struct insn insn;; pc = insn_end(&insn)) {
        module_decode(modules, module, pc, &insn);
        if (insn.branch != BRANCH_NONE || insn.role == INSN_NATIVE)
            return insn;
    }
}

struct insn modules_next_branch(const struct modules *modules, addr_t pc)
{
    const struct modules unattached = {0};
    struct module *module = modules_find(modules, pc);
    return module ? module_next_branch(&unattached, module, pc) : (struct insn){.pc = pc};
}

addr_t modules_rseq_abort(const struct modules *modules, addr_t pc)
{
    vec_each (module, &modules->list) {
        const struct rseq_section *section = rseq_section_at(&(*module)->rseq, pc);
        if (section)
            return section->abort;
    }
    return 0;
}

void module_doubt(struct module *module)
{
    if (!module->is_generated)
        module->next_to_verify = 0;
}

void modules_doubt_all(struct modules *modules)
{
    vec_each (module, &modules->list)
        module_doubt(*module);
}

/* Compares the next run of pages, and returns its length. */
static size_t verify_run(const struct modules *modules, struct module *module)
{
    enum {
        LONGEST_RUN = 16
    };
    size_t first = module->next_to_verify;
    size_t count = 0;
    while (first < page_count(module) && !module->has_page[first])
        first++;
    while (first + count < page_count(module) && module->has_page[first + count] &&
           count < LONGEST_RUN)
        count++;
    module->next_to_verify = first + count;

    uint8_t now[LONGEST_RUN * MODULE_PAGE_SIZE];
    size_t offset = first * MODULE_PAGE_SIZE;
    size_t size = count * MODULE_PAGE_SIZE;
    if (size && (!process_read(modules->process, module->mapping.range.start + offset, now, size) ||
                 memcmp(now, module->copy + offset, size) != 0))
        module->is_stale = true;
    return count;
}

bool modules_verify(struct modules *modules, size_t pages)
{
    size_t done = 0;
    vec_each (item, &modules->list) {
        struct module *module = *item;
        while (!module->is_stale && module->next_to_verify < page_count(module)) {
            if (done >= pages)
                return false;
            done += verify_run(modules, module);
        }
    }
    return true;
}
