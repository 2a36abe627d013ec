#include "image/layout.h"

#include "image/notes.h"

#include <dwarf.h>
#include <elf.h>
#include <string.h>

enum {
    MAX_SEGMENTS = 256,
    MAX_NOTE_BYTES = 4096,
    MAX_FUNCTIONS = 1 << 23,
    ENTRIES_PER_READ = 1 << 15,
};

/* The start of .eh_frame_hdr, in the one encoding that linkers give a search table. */
struct unwind_header {
    uint8_t version;
    uint8_t frames_encoding;
    uint8_t count_encoding;
    uint8_t table_encoding;
    int32_t frames;
    uint32_t count;
};

/* Both are relative to the header. */
struct unwind_entry {
    int32_t function;
    int32_t description;
};

static bool memory_read(const struct image_memory *memory, addr_t address, void *out, size_t size)
{
    return memory->read(memory->context, address, out, size);
}

static bool is_module(const Elf64_Ehdr *header)
{
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB &&
           (header->e_type == ET_EXEC || header->e_type == ET_DYN) &&
           header->e_phentsize == sizeof(Elf64_Phdr) && header->e_phnum > 0 &&
           header->e_phnum <= MAX_SEGMENTS;
}

static const Elf64_Phdr *find_segment(const Elf64_Phdr *segments, size_t count, uint32_t type)
{
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == type)
            return &segments[i];
    return NULL;
}

static const struct range *code_at(const struct image_layout *layout, addr_t address)
{
    for (size_t i = 0; i < layout->code.count; i++)
        if (range_has(layout->code.items[i], address))
            return &layout->code.items[i];
    return NULL;
}

static void add_code(struct image_layout *layout, const Elf64_Phdr *segment)
{
    addr_t start = layout->bias + segment->p_vaddr;
    struct range code = {start, start + segment->p_memsz};
    bool in_order = layout->code.count == 0 || vec_last(&layout->code)->end <= start;
    if (in_order && code.start < code.end)
        vec_push(&layout->code, code);
}

static void read_notes(const struct image_memory *memory, const Elf64_Phdr *segment,
                       struct image_layout *layout)
{
    uint8_t notes[MAX_NOTE_BYTES];
    size_t size = MIN(segment->p_filesz, sizeof notes);
    if (!memory_read(memory, layout->bias + segment->p_vaddr, notes, size))
        return;
    struct bytes id = image_notes_build_id((struct bytes){notes, size}, segment->p_align);
    if (!layout->build_id_size && id.size > 0 && id.size <= sizeof layout->build_id) {
        memcpy(layout->build_id, id.data, id.size);
        layout->build_id_size = id.size;
    }
    struct bytes table =
        image_notes_find((struct bytes){notes, size}, segment->p_align, "perch", 1);
    int32_t distance;
    if (table.size == sizeof distance) {
        memcpy(&distance, table.data, sizeof distance);
        layout->code_regions =
            layout->bias + segment->p_vaddr + (uint64_t)(table.data - notes + distance);
    }
}

static bool has_search_table(const struct unwind_header *header, uint64_t segment_size)
{
    unsigned frames_form = header->frames_encoding & 0x0FU;
    return header->version == 1 &&
           (frames_form == DW_EH_PE_sdata4 || frames_form == DW_EH_PE_udata4) &&
           header->count_encoding == DW_EH_PE_udata4 &&
           header->table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) &&
           header->count <= MAX_FUNCTIONS &&
           sizeof *header + header->count * sizeof(struct unwind_entry) <= segment_size;
}

/* Linkers sort the table, so an entry that is out of order is a repeat or damage. */
static void add_function(struct image_layout *layout, addr_t start)
{
    bool in_order = layout->functions.count == 0 || *vec_last(&layout->functions) < start;
    if (in_order && code_at(layout, start))
        vec_push(&layout->functions, start);
}

static void read_functions(const struct image_memory *memory, const Elf64_Phdr *segment,
                           struct image_layout *layout)
{
    addr_t base = layout->bias + segment->p_vaddr;
    struct unwind_header header;
    if (!memory_read(memory, base, &header, sizeof header) ||
        !has_search_table(&header, segment->p_memsz))
        return;

    size_t room = MIN(header.count, ENTRIES_PER_READ);
    AUTO(mem_drop) struct unwind_entry *entries = mem_resize(NULL, room, sizeof *entries);
    for (size_t done = 0; done < header.count; done += ENTRIES_PER_READ) {
        size_t count = MIN(header.count - done, ENTRIES_PER_READ);
        addr_t address = base + sizeof header + done * sizeof *entries;
        if (!memory_read(memory, address, entries, count * sizeof *entries)) {
            vec_free(&layout->functions); /* else the last one would seem to span the rest */
            return;
        }
        for (size_t i = 0; i < count; i++)
            add_function(layout, base + (uint64_t)(int64_t)entries[i].function);
    }
}

bool image_layout_read(const struct image_memory *memory, addr_t header, struct image_layout *out)
{
    *out = (struct image_layout){0};
    Elf64_Ehdr elf;
    if (!memory_read(memory, header, &elf, sizeof elf) || !is_module(&elf))
        return false;
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (!memory_read(memory, header + elf.e_phoff, segments, elf.e_phnum * sizeof segments[0]))
        return false;
    const Elf64_Phdr *first = find_segment(segments, elf.e_phnum, PT_LOAD);
    if (!first)
        return false;

    out->first_load = first->p_vaddr;
    out->bias = header + first->p_offset - first->p_vaddr;
    for (const Elf64_Phdr *segment = segments; segment < segments + elf.e_phnum; segment++) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            add_code(out, segment);
        else if (segment->p_type == PT_NOTE)
            read_notes(memory, segment, out);
        else if (segment->p_type == PT_GNU_RELRO)
            out->relocated_data = out->bias + segment->p_vaddr;
        out->is_dynamic |= segment->p_type == PT_DYNAMIC;
    }
    const Elf64_Phdr *unwind = find_segment(segments, elf.e_phnum, PT_GNU_EH_FRAME);
    if (unwind)
        read_functions(memory, unwind, out);
    return true;
}

void image_layout_free(struct image_layout *layout)
{
    vec_free(&layout->code);
    vec_free(&layout->functions);
}

struct range image_function_at(const struct image_layout *layout, addr_t pc)
{
    const addr_t *starts = layout->functions.items;
    size_t low = 0;
    size_t high = layout->functions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (starts[middle] <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    const struct range *code = code_at(layout, pc);
    if (!code || low == 0 || starts[low - 1] < code->start)
        return (struct range){0};
    addr_t next = low < layout->functions.count ? starts[low] : code->end;
    return (struct range){starts[low - 1], MIN(next, code->end)};
}
