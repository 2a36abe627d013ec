#include "export/outline.h"

#include "base/map.h"

#include <elfutils/libdw.h>
#include <string.h>
#include <xxhash.h>

/* What one symbol or unwind entry says. The range is empty for a symbol with no size. */
struct claim {
    struct range range;
    bool is_entry; /* or else a local label, which BOLT ignores inside a function */
    bool is_split; /* into NAME and NAME.cold, of which this is either */
    uint64_t stem; /* a hash of the name up to ".cold"; 0 if it has no name */
};

typedef VEC(struct claim) claims_t;

static const struct outline_section *section_at(const struct outline *outline, addr_t address)
{
    vec_each (section, &outline->sections)
        if (range_has(section->range, address))
            return section;
    return NULL;
}

struct bytes outline_bytes_at(const struct outline *outline, addr_t address)
{
    const struct outline_section *section = section_at(outline, address);
    if (!section)
        return (struct bytes){0};
    return (struct bytes){section->data + (address - section->range.start),
                          section->range.end - address};
}

static void add_section(struct outline *outline, const struct image_section *section)
{
    const GElf_Shdr *header = &section->header;
    bool is_loaded = header->sh_type == SHT_PROGBITS && (header->sh_flags & SHF_ALLOC);
    const Elf_Data *data = is_loaded ? image_section_data(section) : NULL;
    if (data)
        vec_push(&outline->sections,
                 (struct outline_section){{header->sh_addr, header->sh_addr + data->d_size},
                                          data->d_buf,
                                          header->sh_flags & SHF_EXECINSTR});
}

static struct claim claim_named(const char *name)
{
    const char *suffix = strstr(name, ".cold");
    size_t length = suffix ? (size_t)(suffix - name) : strlen(name);
    return (struct claim){.is_split = suffix != NULL, .stem = XXH3_64bits(name, length)};
}

static void claim_symbols(claims_t *claims, Elf *elf, const struct image_section *table)
{
    Elf_Data *data = image_section_data(table);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
        if (symbol.st_shndx == SHN_UNDEF || (!is_function && type != STT_NOTYPE))
            continue;
        const char *name = elf_strptr(elf, table->header.sh_link, symbol.st_name);
        struct claim claim = claim_named(name ? name : "");
        claim.range = (struct range){symbol.st_value, symbol.st_value + symbol.st_size};
        claim.is_entry = is_function || GELF_ST_BIND(symbol.st_info) != STB_LOCAL;
        vec_push(claims, claim);
    }
}

/* BOLT pairs the parts by name, whether or not a branch joins them. */
static void pair_split_functions(claims_t *claims)
{
    struct map stems = {0};
    vec_each (claim, claims)
        if (claim->is_split)
            map_set(&stems, claim->stem, 1);
    vec_each (claim, claims)
        claim->is_split = map_get(&stems, claim->stem) != 0;
    map_free(&stems);
}

/* Assumes the encoding that assemblers use: 32 bits, relative to the field. Any other yields
 * addresses outside the code, which are dropped. */
static void claim_frame(claims_t *claims, const Dwarf_FDE *frame, addr_t field)
{
    struct {
        int32_t start;
        uint32_t size;
    } extent;
    if (frame->end - frame->start < (ptrdiff_t)sizeof extent)
        return;
    memcpy(&extent, frame->start, sizeof extent);
    addr_t start = field + (uint64_t)(int64_t)extent.start;
    if (extent.size)
        vec_push(claims, (struct claim){.range = {start, start + extent.size}, .is_entry = true});
}

static void claim_frames(claims_t *claims, Elf *elf, const struct image_section *frames)
{
    Elf_Data *data = image_section_data(frames);
    const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
    Dwarf_CFI_Entry entry;
    Dwarf_Off at = 0;
    while (data && dwarf_next_cfi(ident, data, true, at, &at, &entry) == 0) {
        if (dwarf_cfi_cie_p(&entry))
            continue;
        ptrdiff_t offset = entry.fde.start - (const uint8_t *)data->d_buf;
        claim_frame(claims, &entry.fde, frames->header.sh_addr + (uint64_t)offset);
    }
}

/* The longest of those that start together comes first. */
static int compare_claims(const void *left, const void *right)
{
    const struct range *a = &((const struct claim *)left)->range;
    const struct range *b = &((const struct claim *)right)->range;
    return a->start != b->start ? ORDER(a->start, b->start) : ORDER(b->end, a->end);
}

static void merge_claim(struct outline *outline, const struct claim *claim)
{
    struct outline_function *function = vec_last(&outline->functions);
    bool is_inner = claim->range.start != function->range.start;
    bool ends_elsewhere = range_size(claim->range) && claim->range.end != function->range.end;
    if (claim->is_split || is_inner || ends_elsewhere)
        function->irregular = true;
    if (is_inner && claim->is_entry)
        vec_push(&outline->inner_entries, claim->range.start);
}

/* A symbol with no size reaches as far as the next claim. */
static addr_t implied_end(const claims_t *claims, const struct claim *claim, addr_t limit)
{
    for (const struct claim *next = claim; next <= vec_last(claims); next++)
        if (next->range.start > claim->range.start)
            return MIN(next->range.start, limit);
    return limit;
}

static void settle_claim(struct outline *outline, const claims_t *claims, const struct claim *claim)
{
    struct range range = claim->range;
    const struct outline_section *section = section_at(outline, range.start);
    if (!section || !section->is_code || range.end < range.start || range.end > section->range.end)
        return;
    if (outline->functions.count && range.start < vec_last(&outline->functions)->range.end) {
        merge_claim(outline, claim);
        return;
    }
    bool is_unsized = range_size(range) == 0;
    if (is_unsized)
        range.end = implied_end(claims, claim, section->range.end);
    vec_push(&outline->functions, (struct outline_function){range, claim->is_split || is_unsized});
}

struct outline outline_read(Elf *elf)
{
    struct outline outline = {0};
    claims_t claims = {0};
    for (struct image_section section = {0}; elf && image_section_next(elf, &section);) {
        add_section(&outline, &section);
        if (section.header.sh_type == SHT_SYMTAB)
            claim_symbols(&claims, elf, &section);
        else if (strcmp(section.name, ".eh_frame") == 0)
            claim_frames(&claims, elf, &section);
    }
    pair_split_functions(&claims);
    vec_sort(&claims, compare_claims);
    vec_each (claim, &claims)
        settle_claim(&outline, &claims, claim);
    vec_free(&claims);
    return outline;
}

void outline_free(struct outline *outline)
{
    vec_free(&outline->sections);
    vec_free(&outline->functions);
    vec_free(&outline->inner_entries);
}

static int compare_with_function(const void *key, const void *item)
{
    addr_t address = *(const addr_t *)key;
    struct range range = ((const struct outline_function *)item)->range;
    return range_has(range, address) ? 0 : ORDER(address, range.start);
}

struct outline_function *outline_function_at(const struct outline *outline, addr_t address)
{
    if (!outline->functions.count)
        return NULL;
    return bsearch(&address, outline->functions.items, outline->functions.count,
                   sizeof *outline->functions.items, compare_with_function);
}
