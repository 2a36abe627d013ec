#include "tool/module.h"
#include "tool/module_file.h"

struct candidate {
    addr_t address;
    uint64_t copy; /* equal for the statements of one copy of the line */
    bool is_cold;
};

typedef VEC(struct candidate) candidate_list;

static int by_copy_and_merit(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->copy != b->copy)
        return ORDER(a->copy, b->copy);
    return a->is_cold != b->is_cold ? ORDER(a->is_cold, b->is_cold) : ORDER(a->address, b->address);
}

static int by_address(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    return ORDER(a->address, b->address);
}

/* What is left of an inlined copy may lie outside the code that its scope claims. */
static bool is_stray(const struct image_statement *statement)
{
    return statement->is_in_function && !statement->scope;
}

/* Stray statements cannot be told by their copy, so then only the line's first stands for one. */
static uint32_t last_useful_column(const struct image_statements *statements)
{
    uint32_t first = UINT32_MAX;
    bool has_strays = false;
    vec_each (statement, &statements->sorted) {
        first = MIN(first, statement->column);
        has_strays |= is_stray(statement);
    }
    return has_strays ? first : UINT32_MAX;
}

static struct candidate candidate_for(struct module_file *file,
                                      const struct image_statement *statement)
{
    const uint64_t unlike_any_scope = UINT64_C(1) << 63;
    addr_t address = statement->address;
    const struct image_symbol *symbol =
        image_symbols_find(module_file_symbols(file), (struct range){address, address + 1});
    addr_t start = symbol && !is_stray(statement) ? symbol->range.start : address;
    return (struct candidate){address,
                              statement->scope ? statement->scope : start | unlike_any_scope,
                              symbol && image_symbol_is_cold(symbol)};
}

static void keep_one_of_each_copy(candidate_list *candidates)
{
    vec_sort(candidates, by_copy_and_merit);
    size_t kept = 0;
    vec_each (candidate, candidates)
        if (kept == 0 || candidates->items[kept - 1].copy != candidate->copy)
            candidates->items[kept++] = *candidate;
    candidates->count = kept;
    vec_sort(candidates, by_address);
}

size_t perch_module_line(struct perch_module *module, const char *file, uint32_t line,
                         void (*visit)(perch_addr, void *), void *context)
{
    struct image_lines *lines = module && file ? module_file_lines(module->file) : NULL;
    if (!lines)
        return 0;
    struct image_statements statements = image_lines_statements(lines, file, line);
    if (statements.sorted.count > 1 && module_file_scopes(module->file))
        image_scopes_assign(module->file->scopes, line, &statements);
    candidate_list candidates = {0};
    uint32_t last_column = last_useful_column(&statements);
    vec_each (statement, &statements.sorted)
        if (statement->column <= last_column)
            vec_push(&candidates, candidate_for(module->file, statement));
    vec_free(&statements.sorted);
    keep_one_of_each_copy(&candidates);

    size_t count = candidates.count;
    for (size_t i = 0; visit && i < count; i++)
        visit(candidates.items[i].address + module->bias, context);
    vec_free(&candidates);
    return count;
}

const char *perch_line_at(struct perch_module *module, perch_addr address, uint32_t *line)
{
    struct image_lines *lines = module ? module_file_lines(module->file) : NULL;
    struct image_line found = {0};
    if (lines) {
        addr_t in_file = address - module->bias;
        image_lines_find(lines, (struct range){in_file, in_file + 1}, &found);
    }
    if (line)
        *line = found.line;
    return found.file;
}

void perch_inlined_at(struct perch_module *module, perch_addr address,
                      void (*visit)(const struct perch_inlined *, void *), void *context)
{
    struct inlines *inlines = module ? module_file_inlines(module->file) : NULL;
    for (const struct inlined *copy = inlines ? inlines_at(inlines, address - module->bias) : NULL;
         copy; copy = copy->caller)
        visit(&(struct perch_inlined){copy->symbol,
                                      module_file_demangle(module->file, copy->symbol, false),
                                      copy->call.file, copy->call.line},
              context);
}
