/* A statement with an instruction of its own belongs to the innermost scope there. One without
 * shares its address with what comes next, which may be from a callee or the caller. It belongs to
 * the scope there that is declared most closely above its line. */
#include "image/scopes.h"

#include <dwarf.h>
#include <string.h>

enum {
    DEEPEST = 256
};

struct image_scopes {
    Elf *elf;
    Dwarf *dwarf;
};

struct search {
    uint32_t line;
    struct image_statement *statements;
    size_t count;
    Dwarf_Word *declared; /* for each statement, the line of its scope so far */
    Dwarf_Off passed;     /* entries only go forward, which a damaged file may deny */
};

struct declaration {
    const char *file; /* its base name, or NULL */
    Dwarf_Word line;
};

struct image_scopes *image_scopes_open(int fd, struct bytes build_id)
{
    struct image_scopes *scopes = NEW(struct image_scopes);
    scopes->elf = image_file_open(fd, build_id);
    scopes->dwarf = scopes->elf ? image_dwarf_open(scopes->elf) : NULL;
    if (scopes->dwarf && image_strings_are_terminated(scopes->elf))
        return scopes;
    image_scopes_free(scopes);
    return NULL;
}

void image_scopes_free(struct image_scopes *scopes)
{
    if (!scopes)
        return;
    dwarf_end(scopes->dwarf);
    elf_end(scopes->elf);
    free(scopes);
}

/* dwarf_decl_file takes file 0 for none, which from DWARF 5 it is not. */
static struct declaration declaration_of(Dwarf_Die *scope)
{
    Dwarf_Attribute attribute;
    Dwarf_Word line;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    size_t count;
    if (dwarf_formudata(dwarf_attr_integrate(scope, DW_AT_decl_line, &attribute), &line) ||
        dwarf_formudata(dwarf_attr_integrate(scope, DW_AT_decl_file, &attribute), &index) ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, &count))
        return (struct declaration){0};
    const char *path = dwarf_filesrc(files, index, NULL, NULL);
    return (struct declaration){path ? basename(path) : NULL, line};
}

static void claim(struct search *search, size_t index, Dwarf_Die *scope)
{
    struct image_statement *statement = &search->statements[index];
    statement->is_in_function = true;
    if (!statement->has_code) {
        struct declaration declared = declaration_of(scope);
        if (!declared.file || strcmp(declared.file, basename(statement->file)) != 0 ||
            declared.line > search->line || declared.line < search->declared[index])
            return;
        search->declared[index] = declared.line;
    }
    statement->scope = dwarf_dieoffset(scope);
}

static size_t first_from(const struct search *search, addr_t address)
{
    size_t low = 0;
    for (size_t high = search->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (search->statements[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Whether any statement is in its code. Code that the linker has dropped is at 0 or 1. */
static bool meet(struct search *search, Dwarf_Die *die, bool claims)
{
    bool has_any = false;
    Dwarf_Addr base;
    struct range range;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0;)
        for (size_t i = first_from(search, range.start);
             range.start > 1 && i < search->count && search->statements[i].address < range.end;
             i++) {
            if (!claims)
                return true;
            claim(search, i, die);
            has_any = true;
        }
    return has_any;
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
           tag == DW_TAG_module || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static void search_children(struct search *search, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    if (depth == DEEPEST || dwarf_child(parent, &die) != 0)
        return;
    do {
        if (dwarf_dieoffset(&die) <= search->passed)
            return;
        search->passed = dwarf_dieoffset(&die);
        int tag = dwarf_tag(&die);
        bool is_scope = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if ((is_scope && meet(search, &die, true)) || may_hold_functions(tag))
            search_children(search, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

void image_scopes_assign(struct image_scopes *scopes, uint32_t line,
                         struct image_statements *statements)
{
    AUTO(mem_drop) Dwarf_Word *declared = mem_zeroed(statements->sorted.count, sizeof *declared);
    struct search search = {line, statements->sorted.items, statements->sorted.count, declared, 0};
    Dwarf_CU *unit = NULL;
    uint8_t type;
    Dwarf_Die die;
    while (dwarf_get_units(scopes->dwarf, unit, &unit, NULL, &type, &die, NULL) == 0)
        if (type == DW_UT_compile && meet(&search, &die, false))
            search_children(&search, &die, 0);
}
