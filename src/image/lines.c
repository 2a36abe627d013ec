#include "image/lines.h"

#include "image/line_program.h"
#include "image/spans.h"

#include <dwarf.h>
#include <limits.h>
#include <string.h>

/* libdw holds whole sections in memory. A module that needs more than this goes without lines. */
#define MAX_DWARF_BYTES MIB(2048)

enum {
    MAX_SPANS = 1 << 24
};

struct unit {
    Dwarf_Die die;         /* unless the programs stand alone */
    Dwarf_Word offset;     /* of its program */
    const char *directory; /* the compiler's, or NULL */
    bool decoded;
    bool has_read_files;
    struct line_table table;
    Dwarf_Files *files;
    size_t file_count;
    char **paths; /* of the files; each is NULL until needed */
};

struct unit_span {
    struct range range;
    size_t unit;
};

struct image_lines {
    Dwarf *dwarf;
    bool programs_stand_alone;
    struct bytes programs; /* .debug_line */
    struct range code;     /* from the first section of code to the last */
    VEC(struct unit) units;
    VEC(struct unit_span) spans; /* ascending and disjoint */
};

static bool is_needed(const char *section, bool programs_stand_alone)
{
    if (programs_stand_alone)
        return strcmp(section, ".debug_line") == 0 || strcmp(section, ".debug_line_str") == 0;
    static const char *const needed[] = {
        ".debug_abbrev", ".debug_addr",     ".debug_info", ".debug_line",        ".debug_line_str",
        ".debug_ranges", ".debug_rnglists", ".debug_str",  ".debug_str_offsets",
    };
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (strcmp(section, needed[i]) == 0)
            return true;
    return false;
}

static uint64_t size_in_memory(const struct image_section *section)
{
    GElf_Chdr compression;
    if (!(section->header.sh_flags & SHF_COMPRESSED) || !image_section_data(section) ||
        !gelf_getchdr(section->handle, &compression))
        return section->header.sh_size;
    return compression.ch_size;
}

/* .debug_info says which program is for which code. If it is compressed, as in distributions' debug
 * files, running all the programs to find that out is several times faster than inflating it. */
static bool can_do_with_programs(Elf *elf)
{
    struct image_section section;
    if (!image_section_named(elf, ".debug_info", &section) ||
        !(section.header.sh_flags & SHF_COMPRESSED) ||
        !image_section_named(elf, ".debug_line_str", &section) ||
        !image_section_named(elf, ".debug_line", &section) ||
        size_in_memory(&section) > MAX_DWARF_BYTES)
        return false;
    if (section.header.sh_flags & SHF_COMPRESSED && elf_compress(section.handle, 0, 0) < 0)
        return false;
    const Elf_Data *data = image_section_data(&section);
    if (!data)
        return false;
    for (size_t at = 0, size; at < data->d_size; at += size) {
        size = line_program_standalone_size(
            (struct bytes){(const uint8_t *)data->d_buf + at, data->d_size - at});
        if (size == 0)
            return false;
    }
    return true;
}

/* Left alone, libdw would read and inflate every debugging section, and open whatever path
 * .gnu_debugaltlink names. It skips sections without contents, so ours claim to have none. */
static bool hide_unneeded_sections(Elf *elf, bool programs_stand_alone)
{
    uint64_t allowance = MAX_DWARF_BYTES;
    for (struct image_section section = {0}; image_section_next(elf, &section);) {
        if (is_needed(section.name, programs_stand_alone)) {
            uint64_t size = size_in_memory(&section);
            if (size > allowance)
                return false;
            allowance -= size;
        } else if (strstr(section.name, "debug")) {
            section.header.sh_type = SHT_NOBITS;
            if (!gelf_update_shdr(section.handle, &section.header))
                return false;
        }
    }
    return true;
}

/* libdw has inflated the sections by now. */
static void survey_sections(struct image_lines *lines, Elf *elf)
{
    lines->code = (struct range){UINT64_MAX, 0};
    for (struct image_section section = {0}; image_section_next(elf, &section);) {
        struct range code = image_section_code(&section);
        if (range_size(code) > 0) {
            lines->code.start = MIN(lines->code.start, code.start);
            lines->code.end = MAX(lines->code.end, code.end);
        } else if (strcmp(section.name, ".debug_line") == 0) {
            const Elf_Data *data = image_section_data(&section);
            if (data && !(section.header.sh_flags & SHF_COMPRESSED))
                lines->programs = (struct bytes){data->d_buf, data->d_size};
        }
    }
}

/* Asks the unit itself, since .debug_aranges is often missing or incomplete. */
static void add_unit(struct image_lines *lines, Dwarf_Die *die)
{
    size_t spans_before = lines->spans.count;
    Dwarf_Addr base;
    struct range range;
    ptrdiff_t next = 0;
    while (lines->spans.count < MAX_SPANS &&
           (next = dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0)
        if (range_has(lines->code, range.start) && range.start < range.end)
            vec_push(&lines->spans, (struct unit_span){range, lines->units.count});
    if (lines->spans.count > spans_before)
        vec_push(&lines->units, (struct unit){.die = *die});
}

/* Several units may claim one copy of an inline function. Any of them describes it. */
static void sort_spans(struct image_lines *lines)
{
    vec_sort(&lines->spans, span_compare);
    size_t kept = 0;
    addr_t covered = 0;
    vec_each (span, &lines->spans) {
        if (span->range.end <= covered)
            continue;
        span->range.start = MAX(span->range.start, covered);
        covered = span->range.end;
        lines->spans.items[kept++] = *span;
    }
    lines->spans.count = kept;
}

static void index_units(struct image_lines *lines)
{
    Dwarf_CU *unit = NULL;
    uint8_t type;
    Dwarf_Die die;
    while (dwarf_get_units(lines->dwarf, unit, &unit, NULL, &type, &die, NULL) == 0)
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            add_unit(lines, &die);
}

static struct bytes program_at(const struct image_lines *lines, size_t offset)
{
    return (struct bytes){lines->programs.data + offset, lines->programs.size - offset};
}

static void index_programs(struct image_lines *lines)
{
    for (size_t at = 0, size; (size = line_program_standalone_size(program_at(lines, at)));
         at += size) {
        struct line_table outline = line_program_outline(program_at(lines, at), lines->code);
        vec_each (row, &outline.rows)
            if (lines->spans.count < MAX_SPANS)
                vec_push(&lines->spans, (struct unit_span){row->range, lines->units.count});
        if (outline.rows.count > 0)
            vec_push(&lines->units, (struct unit){.offset = at});
        vec_free(&outline.rows);
    }
}

static Dwarf *open_dwarf(Elf *elf, bool programs_stand_alone)
{
    return hide_unneeded_sections(elf, programs_stand_alone)
               ? dwarf_begin_elf(elf, DWARF_C_READ, NULL)
               : NULL;
}

Dwarf *image_dwarf_open(Elf *elf)
{
    return open_dwarf(elf, false);
}

struct image_lines *image_lines_read(Elf *elf)
{
    bool stand_alone = can_do_with_programs(elf);
    Dwarf *dwarf = open_dwarf(elf, stand_alone);
    if (!dwarf)
        return NULL;
    struct image_lines *lines = NEW(struct image_lines);
    lines->dwarf = dwarf;
    lines->programs_stand_alone = stand_alone;
    survey_sections(lines, elf);
    if (lines->programs.size > 0 && image_strings_are_terminated(elf))
        (stand_alone ? index_programs : index_units)(lines);
    sort_spans(lines);
    if (lines->spans.count > 0)
        return lines;
    image_lines_free(lines);
    return NULL;
}

void image_lines_free(struct image_lines *lines)
{
    if (!lines)
        return;
    vec_each (unit, &lines->units) {
        for (size_t i = 0; i < unit->file_count; i++)
            free(unit->paths[i]);
        free(unit->paths);
        vec_free(&unit->table.rows);
    }
    vec_free(&lines->units);
    vec_free(&lines->spans);
    dwarf_end(lines->dwarf);
    free(lines);
}

static bool find_program(const struct image_lines *lines, struct unit *unit)
{
    Dwarf_Attribute attribute;
    return lines->programs_stand_alone ||
           (!dwarf_formudata(dwarf_attr(&unit->die, DW_AT_stmt_list, &attribute), &unit->offset) &&
            unit->offset < lines->programs.size);
}

static bool read_files_by_unit(struct unit *unit, size_t *count)
{
    Dwarf_Attribute attribute;
    unit->directory = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    return dwarf_getsrcfiles(&unit->die, &unit->files, count) == 0;
}

static bool read_files_by_program(const struct image_lines *lines, struct unit *unit, size_t *count)
{
    Dwarf_Off next;
    Dwarf_CU *no_unit = NULL;
    const char *const *directories;
    size_t directory_count;
    if (dwarf_next_lines(lines->dwarf, unit->offset, &next, &no_unit, &unit->files, count, NULL,
                         NULL) != 0)
        return false;
    if (dwarf_getsrcdirs(unit->files, &directories, &directory_count) == 0 && directory_count > 0)
        unit->directory = directories[0];
    return true;
}

static void unit_read_files(const struct image_lines *lines, struct unit *unit)
{
    if (unit->has_read_files)
        return;
    unit->has_read_files = true;
    size_t file_count;
    if (!(lines->programs_stand_alone ? read_files_by_program(lines, unit, &file_count)
                                      : read_files_by_unit(unit, &file_count)))
        return;
    unit->file_count = file_count;
    unit->paths = mem_zeroed(file_count, sizeof unit->paths[0]);
}

static void unit_decode(const struct image_lines *lines, struct unit *unit)
{
    unit->decoded = true;
    if (!find_program(lines, unit))
        return;
    unit_read_files(lines, unit);
    unit->table = line_program_run(program_at(lines, unit->offset), lines->code);
}

static bool is_under(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    return strncmp(path, directory, length) == 0 && path[length] == '/';
}

char *image_lines_complete_path(const char *directory, const char *path)
{
    if (path[0] == '/' || !directory || is_under(path, directory))
        return text_copy(path);
    return text_format("%.*s/%s", PATH_MAX, directory, path);
}

static const char *unit_path(struct unit *unit, uint32_t file)
{
    if (file >= unit->file_count)
        return NULL;
    if (!unit->paths[file]) {
        const char *path = dwarf_filesrc(unit->files, file, NULL, NULL);
        if (path && strnlen(path, PATH_MAX) < PATH_MAX)
            unit->paths[file] = image_lines_complete_path(unit->directory, path);
    }
    return unit->paths[file];
}

static struct range intersection(struct range a, struct range b)
{
    return (struct range){MAX(a.start, b.start), MIN(a.end, b.end)};
}

static bool find_in_span(struct image_lines *lines, const struct unit_span *span,
                         struct range within, struct image_line *out)
{
    struct unit *unit = &lines->units.items[span->unit];
    if (!unit->decoded)
        unit_decode(lines, unit);
    struct range rest = intersection(span->range, within);
    for (const struct line_row *row; (row = span_find(&unit->table.rows, rest));) {
        const char *path = unit_path(unit, row->file);
        if (path) {
            *out = (struct image_line){intersection(row->range, span->range), path, row->line};
            return true;
        }
        rest.start = row->range.end;
    }
    return false;
}

bool image_lines_find(struct image_lines *lines, struct range within, struct image_line *out)
{
    for (const struct unit_span *span; (span = span_find(&lines->spans, within));) {
        if (find_in_span(lines, span, within, out))
            return true;
        within.start = span->range.end;
    }
    return false;
}

/* Takes the last component off a path, and those that "." and ".." undo. Empty if none is left. */
static struct bytes take_last_component(struct bytes *path)
{
    for (size_t undone = 0; path->size > 0;) {
        const uint8_t *slash = memrchr(path->data, '/', path->size);
        const uint8_t *start = slash ? slash + 1 : path->data;
        struct bytes last = {start, (size_t)(path->data + path->size - start)};
        path->size -= last.size + (slash != NULL);
        if (last.size <= 2 && memcmp(last.data, "..", last.size) == 0)
            undone += last.size == 2;
        else if (undone-- == 0)
            return last;
    }
    return (struct bytes){0};
}

static bool path_ends_with(const char *path, const char *ending)
{
    struct bytes rest = {(const uint8_t *)path, strlen(path)};
    struct bytes wanted = {(const uint8_t *)ending, strlen(ending)};
    for (bool is_first = true;; is_first = false) {
        struct bytes a = take_last_component(&rest);
        struct bytes b = take_last_component(&wanted);
        if (!b.data)
            return !is_first && (ending[0] != '/' || !a.data);
        if (!a.data || a.size != b.size || memcmp(a.data, b.data, a.size) != 0)
            return false;
    }
}

static void add_statements(struct image_lines *lines, struct unit *unit, const char *file,
                           uint32_t line, struct image_statements *out)
{
    struct line_table table =
        line_program_statements(program_at(lines, unit->offset), lines->code, line);
    vec_each (row, &table.rows) {
        unit_read_files(lines, unit);
        addr_t address = row->range.start;
        const char *path = unit_path(unit, row->file);
        if (!path || !path_ends_with(path, file) || !range_has(lines->code, address))
            continue;
        struct image_line there;
        bool has_code = image_lines_find(lines, (struct range){address, address + 1}, &there) &&
                        there.line == line && strcmp(there.file, path) == 0;
        vec_push(&out->sorted,
                 (struct image_statement){address, path, row->column, .has_code = has_code});
    }
    vec_free(&table.rows);
}

static int statement_compare(const void *left, const void *right)
{
    const struct image_statement *a = left;
    const struct image_statement *b = right;
    return a->address != b->address ? ORDER(a->address, b->address) : ORDER(a->column, b->column);
}

struct image_statements image_lines_statements(struct image_lines *lines, const char *file,
                                               uint32_t line)
{
    struct image_statements found = {0};
    vec_each (unit, &lines->units)
        if (line != 0 && find_program(lines, unit))
            add_statements(lines, unit, file, line, &found);
    vec_sort(&found.sorted, statement_compare);
    size_t kept = 0;
    vec_each (statement, &found.sorted)
        if (kept == 0 || found.sorted.items[kept - 1].address != statement->address)
            found.sorted.items[kept++] = *statement;
    found.sorted.count = kept;
    return found;
}
