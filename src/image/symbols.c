#include "image/symbols.h"

#include "base/map.h"
#include "image/plt.h"
#include "image/spans.h"

#include <string.h>

enum {
    MAX_NAME_LENGTH = 1 << 14
};

/* A symbol that may yet lose to an alias. */
struct candidate {
    struct image_symbol symbol; /* if not sized, it ends as late as it might */
    bool sized;
    uint8_t binding;
};

struct candidates {
    VEC(struct candidate) all;
};

struct table {
    Elf *elf;
    struct image_section section;
    const struct image_layout *layout;
};

static size_t name_length(const char *stem)
{
    return (size_t)(strchrnul(stem, '@') - stem);
}

/* Assemblers leave local labels, and "$x" or "$d" to tell code from data. */
static bool is_usable_name(const char *stem)
{
    return stem && strnlen(stem, MAX_NAME_LENGTH) < MAX_NAME_LENGTH && name_length(stem) > 0 &&
           stem[0] != '$' && strncmp(stem, ".L", 2) != 0;
}

static bool is_old_version(const char *stem)
{
    const char *version = strchr(stem, '@');
    return version && version[1] != '@';
}

/* Negative if `a` is the name that a programmer would rather see: malloc, not __libc_malloc. */
static int alias_compare(const struct candidate *a, const struct candidate *b)
{
    const char *a_name = a->symbol.stem;
    const char *b_name = b->symbol.stem;
    const int criteria[] = {
        ORDER(!a->sized, !b->sized),
        ORDER(a->symbol.kind, b->symbol.kind),
        ORDER(a->binding == STB_LOCAL, b->binding == STB_LOCAL),
        ORDER(is_old_version(a_name), is_old_version(b_name)),
        ORDER(strspn(a_name, "_"), strspn(b_name, "_")),
        ORDER(a->binding == STB_WEAK, b->binding == STB_WEAK),
        ORDER(name_length(a_name), name_length(b_name)),
    };
    for (size_t i = 0; i < COUNT_OF(criteria); i++)
        if (criteria[i] != 0)
            return criteria[i];
    return strcmp(a_name, b_name);
}

static int candidate_compare(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    int order = ORDER(a->symbol.range.start, b->symbol.range.start);
    return order != 0 ? order : alias_compare(a, b);
}

static bool kind_of(const GElf_Sym *symbol, enum image_symbol_kind *out)
{
    switch (GELF_ST_TYPE(symbol->st_info)) {
    case STT_FUNC:
        *out = IMAGE_SYMBOL_FUNCTION;
        return true;
    case STT_NOTYPE:
        *out = IMAGE_SYMBOL_LABEL;
        return true;
    case STT_GNU_IFUNC:
        *out = IMAGE_SYMBOL_RESOLVER;
        return true;
    default:
        return false;
    }
}

/* A symbol without a size reaches to the next function. .dynsym does not list them all, so there
 * the unwind table has to vouch for it. Returns 0 if nothing does. */
static addr_t unsized_end(const struct table *table, addr_t start, addr_t section_end)
{
    struct range function = image_function_at(table->layout, start);
    if (table->section.header.sh_type == SHT_DYNSYM && function.start != start)
        return 0;
    return function.end != 0 ? MIN(function.end, section_end) : section_end;
}

static bool candidate_from(const struct table *table, const GElf_Sym *symbol, struct candidate *out)
{
    struct image_section section;
    if (!kind_of(symbol, &out->symbol.kind) || symbol->st_shndx >= SHN_LORESERVE ||
        !image_section_at(table->elf, symbol->st_shndx, &section))
        return false;
    struct range code = image_section_code(&section);
    addr_t start = symbol->st_value;
    if (!range_has(code, start))
        return false;

    out->sized = symbol->st_size != 0;
    out->binding = (uint8_t)GELF_ST_BIND(symbol->st_info);
    addr_t end = out->sized ? start + MIN(symbol->st_size, code.end - start)
                            : unsized_end(table, start, code.end);
    out->symbol.range = (struct range){start, end};
    out->symbol.stem = elf_strptr(table->elf, table->section.header.sh_link, symbol->st_name);
    return start < end && is_usable_name(out->symbol.stem);
}

static bool add_table(struct candidates *candidates, Elf *elf, uint32_t type,
                      const struct image_layout *layout)
{
    struct table table = {.elf = elf, .layout = layout};
    if (!elf || !image_section_of_type(elf, type, &table.section))
        return false;
    Elf_Data *data = image_section_data(&table.section);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        struct candidate candidate;
        if (candidate_from(&table, &symbol, &candidate))
            vec_push(&candidates->all, candidate);
    }
    return candidates->all.count > 0;
}

/* From a resolver's address to 1 + the index of the best IFUNC that it resolves. */
static struct map index_resolvers(const struct candidates *candidates)
{
    const struct candidate *all = candidates->all.items;
    struct map resolvers = {0};
    for (size_t i = 0; i < candidates->all.count; i++) {
        if (all[i].symbol.kind != IMAGE_SYMBOL_RESOLVER)
            continue;
        uint64_t best = map_get(&resolvers, all[i].symbol.range.start);
        if (best == 0 || alias_compare(&all[i], &all[best - 1]) < 0)
            map_set(&resolvers, all[i].symbol.range.start, i + 1);
    }
    return resolvers;
}

static void add_stubs(struct candidates *candidates, Elf *module)
{
    AUTO(map_free) struct map resolvers = index_resolvers(candidates);
    struct image_plt plt = image_plt_read(module);
    vec_each (stub, &plt.stubs) {
        uint64_t ifunc = map_get(&resolvers, stub->resolver);
        const char *callee = stub->callee;
        if (ifunc != 0 && ifunc <= candidates->all.count)
            callee = candidates->all.items[ifunc - 1].symbol.stem;
        struct image_symbol symbol = {stub->range, callee, IMAGE_SYMBOL_STUB};
        if (is_usable_name(callee))
            vec_push(&candidates->all, (struct candidate){.symbol = symbol, .sized = true});
    }
    vec_free(&plt.stubs);
}

/* A symbol ends where the next begins, unless that is only a label inside it. */
static struct image_symbols choose(struct candidates *candidates)
{
    struct image_symbols symbols = {0};
    const struct candidate *previous = NULL;
    vec_sort(&candidates->all, candidate_compare);
    vec_each (candidate, &candidates->all) {
        addr_t start = candidate->symbol.range.start;
        if (previous && start < previous->symbol.range.end) {
            if (start == previous->symbol.range.start || (previous->sized && !candidate->sized))
                continue;
            vec_last(&symbols.sorted)->range.end = start;
        }
        vec_push(&symbols.sorted, candidate->symbol);
        previous = candidate;
    }
    return symbols;
}

struct image_symbols image_symbols_read(Elf *module, Elf *debug, const struct image_layout *layout)
{
    struct candidates candidates = {0};
    if (!add_table(&candidates, module, SHT_SYMTAB, layout) &&
        !add_table(&candidates, debug, SHT_SYMTAB, layout))
        add_table(&candidates, module, SHT_DYNSYM, layout);
    if (module)
        add_stubs(&candidates, module);
    struct image_symbols symbols = choose(&candidates);
    vec_free(&candidates.all);
    return symbols;
}

void image_symbols_free(struct image_symbols *symbols)
{
    vec_free(&symbols->sorted);
}

const struct image_symbol *image_symbols_find(const struct image_symbols *symbols,
                                              struct range within)
{
    return span_find(&symbols->sorted, within);
}

char *image_symbol_name(const struct image_symbol *symbol)
{
    static const char *const suffixes[] = {
        [IMAGE_SYMBOL_FUNCTION] = "",
        [IMAGE_SYMBOL_LABEL] = "",
        [IMAGE_SYMBOL_STUB] = "@plt",
        [IMAGE_SYMBOL_RESOLVER] = "@resolver",
    };
    int length = (int)name_length(symbol->stem);
    return text_format("%.*s%s", length, symbol->stem, suffixes[symbol->kind]);
}
