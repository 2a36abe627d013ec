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
    const char *version; /* of one from .dynsym, if asked for */
};

struct candidates {
    VEC(struct candidate) all;
    bool wants_versions;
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
    out->symbol.is_local = out->binding == STB_LOCAL;
    addr_t end = out->sized ? start + MIN(symbol->st_size, code.end - start)
                            : unsized_end(table, start, code.end);
    out->symbol.range = (struct range){start, end};
    out->symbol.stem = elf_strptr(table->elf, table->section.header.sh_link, symbol->st_name);
    return start < end && is_usable_name(out->symbol.stem);
}

struct versions {
    Elf_Data *of_symbols; /* NULL if there are none */
    struct map names;     /* by their numbers */
};

static struct versions versions_read(Elf *elf)
{
    struct versions versions = {0};
    struct image_section section;
    if (image_section_of_type(elf, SHT_GNU_versym, &section))
        versions.of_symbols = image_section_data(&section);
    if (!image_section_of_type(elf, SHT_GNU_verdef, &section))
        return versions;
    Elf_Data *data = image_section_data(&section);
    GElf_Verdef version;
    GElf_Verdaux first;
    for (uint64_t at = 0; data && at + sizeof version <= data->d_size; at += version.vd_next) {
        memcpy(&version, (const char *)data->d_buf + at, sizeof version);
        if (at + version.vd_aux + sizeof first > data->d_size)
            break;
        memcpy(&first, (const char *)data->d_buf + at + version.vd_aux, sizeof first);
        char *name = elf_strptr(elf, section.header.sh_link, first.vda_name);
        if (name && !(version.vd_flags & VER_FLG_BASE))
            map_set_pointer(&versions.names, version.vd_ndx, name);
        if (version.vd_next == 0)
            break;
    }
    return versions;
}

static const char *version_of(const struct versions *versions, int symbol)
{
    const GElf_Versym hidden = 0x8000;
    GElf_Versym number;
    if (!gelf_getversym(versions->of_symbols, symbol, &number))
        return NULL;
    return map_get_pointer(&versions->names, number & (hidden - 1U));
}

static bool add_table(struct candidates *candidates, Elf *elf, uint32_t type,
                      const struct image_layout *layout)
{
    struct table table = {.elf = elf, .layout = layout};
    if (!elf || !image_section_of_type(elf, type, &table.section))
        return false;
    Elf_Data *data = image_section_data(&table.section);
    struct versions versions = {0};
    if (type == SHT_DYNSYM && candidates->wants_versions)
        versions = versions_read(elf);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        struct candidate candidate = {.version = version_of(&versions, i)};
        if (candidate_from(&table, &symbol, &candidate))
            vec_push(&candidates->all, candidate);
    }
    map_free(&versions.names);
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
        struct image_symbol symbol = {stub->range, callee, IMAGE_SYMBOL_STUB, true};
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

/* Go's functions have such dots too, but are not local. */
bool image_symbol_is_cold(const struct image_symbol *symbol)
{
    const char *suffix = symbol->is_local ? strstr(symbol->stem, ".cold") : NULL;
    return suffix && strchr(".", suffix[strlen(".cold")]);
}

static bool is_callable(const struct image_symbol *symbol)
{
    return symbol->kind == IMAGE_SYMBOL_LABEL ? !symbol->is_local : !image_symbol_is_cold(symbol);
}

/* The candidates from `first` up to `end` have one address. The next one is at `limit`. */
static void add_aliases(struct image_aliases *aliases, const struct candidate *first,
                        const struct candidate *end, addr_t limit)
{
    size_t ifuncs_before = aliases->ifuncs.count;
    for (const struct candidate *candidate = first; candidate < end; candidate++)
        if (candidate->symbol.kind == IMAGE_SYMBOL_RESOLVER)
            vec_push(&aliases->ifuncs, (struct image_alias){candidate->symbol, NULL});
    if (aliases->ifuncs.count != ifuncs_before)
        return;
    for (const struct candidate *candidate = first; candidate < end; candidate++) {
        struct image_alias alias = {candidate->symbol, candidate->version};
        const char *version = strrchr(alias.symbol.stem, '@');
        if (version)
            alias.version = version + 1;
        alias.symbol.range.end = MIN(first->symbol.range.end, first->sized ? UINT64_MAX : limit);
        if (is_callable(&alias.symbol))
            vec_push(&aliases->sorted, alias);
    }
}

struct image_aliases image_aliases_read(Elf *module, Elf *debug, const struct image_layout *layout)
{
    struct candidates candidates = {.wants_versions = true};
    add_table(&candidates, module, SHT_SYMTAB, layout);
    add_table(&candidates, debug, SHT_SYMTAB, layout);
    add_table(&candidates, module, SHT_DYNSYM, layout);
    vec_sort(&candidates.all, candidate_compare);

    struct image_aliases aliases = {0};
    const struct candidate *all = candidates.all.items;
    size_t count = candidates.all.count;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && all[end].symbol.range.start == all[first].symbol.range.start)
            end++;
        add_aliases(&aliases, all + first, all + end,
                    end < count ? all[end].symbol.range.start : UINT64_MAX);
    }
    vec_free(&candidates.all);
    return aliases;
}

/* False if it finds the name at another address than `address`, unless that is 0. */
static bool look_up(Elf *elf, uint32_t type, const char *name, addr_t *address)
{
    struct image_section table;
    if (!elf || !image_section_of_type(elf, type, &table))
        return true;
    Elf_Data *data = image_section_data(&table);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        const char *stem = elf_strptr(elf, table.header.sh_link, symbol.st_name);
        if (!stem || strcmp(stem, name) != 0 || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_shndx >= SHN_LORESERVE || GELF_ST_TYPE(symbol.st_info) == STT_TLS)
            continue;
        if (*address && *address != symbol.st_value)
            return false;
        *address = symbol.st_value;
    }
    return true;
}

addr_t image_symbol_address(Elf *module, Elf *debug, const char *name)
{
    addr_t address = 0;
    bool is_unique = look_up(module, SHT_SYMTAB, name, &address) &&
                     look_up(debug, SHT_SYMTAB, name, &address) &&
                     look_up(module, SHT_DYNSYM, name, &address);
    return is_unique ? address : 0;
}
