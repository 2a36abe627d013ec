/* Gives generated code the names that its compiler has written down.
 *
 * In the trace a name holds from some generation on. A compiler that writes it before the code runs
 * leaves no doubt. One that comes late is dated back to when its code was written. */
#include "control/internal.h"

enum {
    LARGEST_PATCH = 16, /* bytes; more are taken for new code */
    MOST_NAMES = 1 << 21,
};

struct code_name {
    struct jit_name name;
    uint32_t generation;
    bool is_written;
};

static void write_name(const struct codebase *base, struct code_name *name)
{
    if (name->is_written || base->recorder->tool == TOOL_NONE)
        return;
    name->is_written = true;
    trace_write_name(base->recorder->writer,
                     &(struct trace_name){base->subject_id, name->name.range, name->generation,
                                          name->name.text});
}

void naming_add_region(struct codebase *base, const ir_list *list)
{
    vec_each (op, list) {
        struct code_name *name =
            op->kind == IR_BLOCK ? intervals_at(&base->naming.present, op->pc) : NULL;
        if (name)
            write_name(base, name);
    }
}

/* The generation that began with a change to the range after `since`, not counting so many of the
 * latest; or 0. */
static uint32_t find_change(const struct code_page *page, struct range range, uint32_t since,
                            uint32_t least_size, uint64_t skipped)
{
    for (size_t i = page->changes.count; i-- && page->changes.items[i].generation > since;) {
        const struct code_change *change = &page->changes.items[i];
        if (range_overlaps(change->range, range) && change->size >= least_size && !skipped--)
            return change->generation;
    }
    return 0;
}

/* `later` names for the same address have come with this one. */
static uint32_t date(const struct codebase *base, struct range range,
                     const struct code_name *before, uint64_t later)
{
    const struct code_page *page = generated_page_at(base->translator, range.start);
    uint32_t since = before ? before->generation : 0;
    uint32_t found = page ? find_change(page, range, since, LARGEST_PATCH + 1, later) : 0;
    if (!found && page && before)
        found = find_change(page, range, since, 1, later);
    return found || !before ? found : translator_generation(base->translator) + (page != NULL);
}

static bool has_run(const struct codebase *base, struct range range)
{
    for (addr_t at = range.start; at < range.end; at = align_up(at + 1, MODULE_PAGE_SIZE))
        if (generated_page_at(base->translator, at))
            return true;
    return false;
}

static struct code_name *keep_name(struct naming *naming, struct range range, const char *text,
                                   uint32_t generation)
{
    struct code_name *name = NEW(struct code_name);
    *name = (struct code_name){{range, text_copy(text), 0}, generation, false};
    vec_push(&naming->all, name);
    intervals_set(&naming->present, range, name);
    return name;
}

/* Whatever has been translated there and is still the same must not keep the old name. */
static void add_name(struct attachment *a, struct jit_name *given, uint64_t later)
{
    struct codebase *base = a->space.base;
    struct naming *naming = &base->naming;
    const struct interval *old = intervals_first(&naming->present, given->range);
    const struct code_name *before = old ? old->value : NULL;
    const struct code_name *moved = intervals_at(&naming->present, given->moved_from);
    const char *text = given->text ?: moved ? moved->name.text : NULL;
    if (!text || naming->all.count == MOST_NAMES ||
        (before && !memcmp(&old->range, &given->range, sizeof old->range) &&
         !strcmp(before->name.text, text)))
        return;
    struct code_name *name =
        keep_name(naming, given->range, text, date(base, given->range, before, later));
    if (has_run(base, given->range))
        write_name(base, name);
    if (before || name->generation)
        generated_renew(base->translator, given->range);
    if (a->tooled)
        tool_process_name_code(a->tooled, given->range, text);
}

static void add_names(struct attachment *a, jit_name_list *names)
{
    AUTO(map_free) struct map counts = {0};
    vec_each (name, names)
        map_set(&counts, name->range.start, map_get(&counts, name->range.start) + 1);
    vec_each (name, names) {
        uint64_t later = map_get(&counts, name->range.start) - 1;
        if (later)
            map_set(&counts, name->range.start, later);
        add_name(a, name, later);
    }
}

static bool read_names(struct attachment *a, jit_name_list *out)
{
    struct codebase *base = a->space.base;
    bool are_wanted = base->recorder->tool != TOOL_NONE || a->tooled;
    return are_wanted && base->translator && base->members.items[0] == a &&
           jit_files_read(&base->naming.files, a->process, &a->space.maps, out);
}

/* An empty name ends all that lay there. */
static void end_names(struct attachment *a)
{
    struct codebase *base = a->space.base;
    struct code_change gone;
    while (base->translator && generated_take_unmapped(base->translator, &gone)) {
        struct range range = gone.range;
        if (!intervals_first(&base->naming.present, range))
            continue;
        keep_name(&base->naming, range, "", gone.generation);
        if (a->tooled)
            tool_process_name_code(a->tooled, range, NULL);
    }
}

/* The code is compared first, so that a name finds the change that it came with. */
void naming_catch_up(struct attachment *a)
{
    AUTO(jit_name_list_free) jit_name_list names = {0};
    end_names(a);
    read_names(a, &names);
    if (!names.count)
        return;
    vec_each (name, &names)
        generated_hear(codebase_through(a)->translator, name->range);
    space_halt_if_needed(a);
    add_names(a, &names);
    tooling_catch_up(a);
    space_purge_if_needed(a);
}

/* A JVM writes its map as it exits. */
void naming_finish(struct attachment *a)
{
    const struct codebase *base = a->space.base;
    for (bool has_more = base && base->translator && generated_exists(base->translator);
         has_more;) {
        AUTO(jit_name_list_free) jit_name_list names = {0};
        has_more = read_names(a, &names);
        add_names(a, &names);
    }
}

void naming_free(struct naming *naming)
{
    jit_files_close(&naming->files);
    intervals_free(&naming->present);
    vec_each (name, &naming->all) {
        free((*name)->name.text);
        free(*name);
    }
    vec_free(&naming->all);
}
