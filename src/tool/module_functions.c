#include "tool/module.h"
#include "tool/module_pattern.h"

#include <fnmatch.h>
#include <string.h>

typedef VEC(const struct image_alias *) alias_list;

/* `known` is the file's record of the symbol, which serves as a key. */
static const struct perch_function *add_function(struct perch_module *module,
                                                 const struct image_symbol *known)
{
    AUTO(mem_drop) char *text = image_symbol_name(known);
    const char *symbol = texts_keep(&module->file->texts, text);
    struct perch_function *function = NEW(struct perch_function);
    *function = (struct perch_function){
        .start = known->range.start + module->bias,
        .end = known->range.end + module->bias,
        .symbol = symbol,
        .name = module_file_demangle(module->file, symbol, false),
    };
    map_set_pointer(&module->functions, (uintptr_t)known, function);
    return function;
}

static const struct perch_function *function_for(struct perch_module *module,
                                                 const struct image_symbol *known)
{
    const struct perch_function *function = map_get_pointer(&module->functions, (uintptr_t)known);
    return function ? function : add_function(module, known);
}

/* Takes the best name that fits of each function. */
static void find(struct module_file *file, const struct name_pattern *pattern, alias_list *found)
{
    vec_each (alias, &module_file_aliases(file)->sorted) {
        bool is_found =
            found->count > 0 && (*vec_last(found))->symbol.range.start == alias->symbol.range.start;
        if (!is_found && name_pattern_fits(pattern, file, alias))
            vec_push(found, alias);
    }
}

bool jit_function_fits(const char *pattern, const struct perch_function *function)
{
    return !strcmp(pattern, function->symbol) || !fnmatch(pattern, function->symbol, 0) ||
           !fnmatch(pattern, function->name, 0);
}

static size_t jit_functions(struct perch_module *module, const char *pattern,
                            void (*visit)(const struct perch_function *, void *), void *context)
{
    const struct range everywhere = {0, UINT64_MAX};
    size_t count = 0;
    each_interval (part, &module->named, everywhere) {
        const struct perch_function *function = part->value;
        if (part->range.start != function->start || !jit_function_fits(pattern, function))
            continue;
        count++;
        if (visit)
            visit(function, context);
    }
    return count;
}

size_t perch_module_functions(struct perch_module *module, const char *pattern,
                              void (*visit)(const struct perch_function *, void *), void *context)
{
    if (!module || !pattern)
        return 0;
    if (module->is_jit)
        return jit_functions(module, pattern, visit, context);
    AUTO(name_pattern_free) struct name_pattern wanted = name_pattern_new(pattern);
    alias_list found = {0};
    if (name_pattern_is_ambiguous(&wanted)) {
        struct name_pattern literal = wanted;
        literal.is_literal = true;
        find(module->file, &literal, &found);
    }
    if (found.count == 0)
        find(module->file, &wanted, &found);

    size_t count = found.count;
    for (size_t i = 0; visit && i < count; i++)
        visit(function_for(module, &found.items[i]->symbol), context);
    vec_free(&found);
    return count;
}

bool module_has_ifunc(struct perch_module *module, const char *name)
{
    size_t length = strlen(name);
    vec_each (ifunc, &module_file_aliases(module->file)->ifuncs)
        if (!strncmp(ifunc->symbol.stem, name, length) && strchr("@", ifunc->symbol.stem[length]))
            return true;
    return false;
}

const struct perch_function *perch_function_at(struct perch_module *module, perch_addr address)
{
    if (!module)
        return NULL;
    if (module->is_jit)
        return intervals_at(&module->named, address);
    addr_t in_file = address - module->bias;
    const struct image_symbol *symbol =
        image_symbols_find(module_file_symbols(module->file), (struct range){in_file, in_file + 1});
    return symbol ? function_for(module, symbol) : NULL;
}
