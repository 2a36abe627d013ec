#include "debuginfo/inlines.h"

#include "base/pool.h"
#include "debuginfo/search.h"
#include "image/lines.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <string.h>

enum {
    DEEPEST = 256,
    MOST_SPANS = 1 << 24,
};

struct unit {
    Dwarf_Die die;
    bool is_read;
    struct spans copies; /* number: an index into `inlined`, so that inner ones sort last */
};

struct inlines {
    Elf *elf;
    Dwarf *dwarf;
    int supplement_fd;
    Dwarf *supplement;
    struct texts *texts;
    unsigned version;
    VEC(struct unit) units;
    struct spans by_address; /* number: an index into those */
    VEC(const struct inlined *) inlined;
    struct pool pool;
};

/* Code that the linker has dropped is at 0, from where it may reach over live code. */
static bool add_ranges(struct spans *spans, Dwarf_Die *die, uint64_t number)
{
    Dwarf_Addr base;
    struct range range;
    bool has_any = false;
    for (ptrdiff_t next = 0; spans->count < MOST_SPANS &&
                             (next = dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0;)
        if (range.start > 1)
            has_any |= spans_add(spans, range, NULL, number);
    return has_any;
}

/* Left alone, libdw would open whatever path the file names. */
static bool open_supplement(struct inlines *inlines)
{
    const char *path;
    const void *id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(inlines->dwarf, &path, &id);
    if (size <= 0)
        return !size;
    inlines->supplement_fd = search_supplement(path, (struct bytes){id, (size_t)size});
    inlines->supplement = dwarf_begin(inlines->supplement_fd, DWARF_C_READ);
    Elf *elf = dwarf_getelf(inlines->supplement);
    const void *found;
    if (!elf || dwelf_elf_gnu_build_id(elf, &found) != size || memcmp(found, id, (size_t)size) != 0)
        return false;
    dwarf_setalt(inlines->dwarf, inlines->supplement);
    return image_strings_are_terminated(elf);
}

struct inlines *inlines_open(Elf *elf, struct texts *texts)
{
    struct inlines *inlines = NEW(struct inlines);
    *inlines = (struct inlines){.elf = elf, .supplement_fd = -1, .texts = texts};
    inlines->dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    if (!inlines->dwarf || !image_strings_are_terminated(elf) || !open_supplement(inlines)) {
        inlines_free(inlines);
        return NULL;
    }
    Dwarf_CU *unit = NULL;
    Dwarf_Half version;
    uint8_t type;
    Dwarf_Die die;
    while (dwarf_get_units(inlines->dwarf, unit, &unit, &version, &type, &die, NULL) == 0) {
        if (type != DW_UT_compile || !add_ranges(&inlines->by_address, &die, inlines->units.count))
            continue;
        vec_push(&inlines->units, (struct unit){.die = die});
        inlines->version = MAX(inlines->version, version);
    }
    spans_index(&inlines->by_address);
    return inlines;
}

void inlines_free(struct inlines *inlines)
{
    if (!inlines)
        return;
    vec_each (unit, &inlines->units)
        spans_free(&unit->copies);
    vec_free(&inlines->units);
    vec_free(&inlines->inlined);
    spans_free(&inlines->by_address);
    pool_free(&inlines->pool);
    dwarf_end(inlines->dwarf);
    dwarf_end(inlines->supplement);
    fd_drop(&inlines->supplement_fd);
    elf_end(inlines->elf);
    free(inlines);
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

static const char *call_file(struct inlines *inlines, struct unit *unit, Dwarf_Die *die)
{
    Dwarf_Files *files;
    size_t count;
    const char *path = dwarf_getsrcfiles(&unit->die, &files, &count)
                           ? NULL
                           : dwarf_filesrc(files, number_of(die, DW_AT_call_file), NULL, NULL);
    if (!path)
        return NULL;
    AUTO(mem_drop)
    char *whole = image_lines_complete_path(text_of(&unit->die, DW_AT_comp_dir), path);
    return texts_keep(inlines->texts, whole);
}

static const struct inlined *add_copy(struct inlines *inlines, struct unit *unit, Dwarf_Die *die,
                                      const struct inlined *caller)
{
    const char *symbol = text_of(die, DW_AT_linkage_name);
    if (!symbol)
        symbol = text_of(die, DW_AT_MIPS_linkage_name);
    if (!symbol)
        symbol = text_of(die, DW_AT_name);
    if (!symbol || !add_ranges(&unit->copies, die, inlines->inlined.count))
        return caller;
    struct inlined *inlined = pool_alloc(&inlines->pool, sizeof *inlined);
    *inlined = (struct inlined){
        caller,
        texts_keep(inlines->texts, symbol),
        {call_file(inlines, unit, die), (uint32_t)number_of(die, DW_AT_call_line)}};
    vec_push(&inlines->inlined, inlined);
    return inlined;
}

static bool may_hold_code(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
           tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_try_block ||
           tag == DW_TAG_catch_block;
}

static void read_children(struct inlines *inlines, struct unit *unit, Dwarf_Die *parent,
                          const struct inlined *caller, unsigned depth)
{
    Dwarf_Die die;
    if (depth == DEEPEST || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        Dwarf_Addr start;
        if (!may_hold_code(tag) ||
            (tag == DW_TAG_subprogram && !dwarf_lowpc(&die, &start) && start <= 1))
            continue;
        const struct inlined *inner = tag == DW_TAG_subprogram ? NULL : caller;
        if (tag == DW_TAG_inlined_subroutine)
            inner = add_copy(inlines, unit, &die, caller);
        read_children(inlines, unit, &die, inner, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

const struct inlined *inlines_at(struct inlines *inlines, addr_t address)
{
    const struct span *span = spans_find(&inlines->by_address, address);
    if (!span)
        return NULL;
    struct unit *unit = &inlines->units.items[span->number];
    if (!unit->is_read) {
        read_children(inlines, unit, &unit->die, NULL, 0);
        spans_index(&unit->copies);
        unit->is_read = true;
    }
    const struct span *copy = spans_find(&unit->copies, address);
    return copy ? inlines->inlined.items[copy->number] : NULL;
}

unsigned inlines_dwarf_version(const struct inlines *inlines)
{
    return inlines->version;
}
