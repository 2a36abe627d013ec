/* The notes that <sys/sdt.h> leaves in a file. */
#include "arch/isa.h"
#include "tool/module.h"
#include "tool/module_file.h"

#include <string.h>

#define NOTE_OWNER "stapsdt"

enum {
    NOTE_TYPE = 3,
    MOST_ARGUMENTS = 64,
    MOST_MARKERS = 1 << 16,
};

/* Three strings follow: the provider, the name and the arguments. */
struct note_head {
    addr_t address;
    addr_t base; /* where .stapsdt.base was when the file was linked */
    addr_t semaphore;
};

struct module_markers {
    VEC(struct perch_marker) all;
};

struct reader {
    const struct perch_module *module;
    const struct isa *isa;
    addr_t base; /* where .stapsdt.base is in the file now, or 0 */
    struct module_markers *markers;
};

/* "-4@" is for four signed bytes, and "8f@" for a double. The oldest notes have no sizes. */
static bool take_size(const char **text, struct perch_marker_argument *out)
{
    char *end;
    long size = strtol(*text, &end, 10);
    end += *end == 'f';
    if (*end == '@')
        *text = end + 1;
    else
        size = sizeof(uint64_t);
    if (size < -8 || size > 8)
        return false;
    out->is_signed = size < 0;
    out->size = (uint8_t)labs(size);
    return __builtin_popcount(out->size) == 1;
}

static bool add_symbol(const struct perch_module *module, struct bytes name, int64_t *offset)
{
    AUTO(mem_drop) char *text = text_format("%.*s", (int)name.size, (const char *)name.data);
    addr_t address = image_symbol_address(module->file->elf, module->file->debug, text);
    *offset = (int64_t)((uint64_t)*offset + address + module->bias);
    return address != 0;
}

static struct perch_marker_argument parse_argument(const struct reader *reader, const char *text)
{
    struct perch_marker_argument argument = {0};
    struct written_operand operand;
    if (!take_size(&text, &argument) || !reader->isa ||
        !reader->isa->parse_operand(text, &operand) ||
        (operand.symbol.size > 0 && !add_symbol(reader->module, operand.symbol, &operand.offset)))
        return (struct perch_marker_argument){.base = -1, .index = -1, .scale = 1};
    argument.offset = operand.offset & (operand.low_bits ? (1 << operand.low_bits) - 1 : -1);
    argument.base = operand.base == NO_REGISTER ? -1 : operand.base;
    argument.index = operand.index == NO_REGISTER ? -1 : operand.index;
    argument.scale = operand.scale;
    argument.is_in_memory = operand.is_in_memory;
    return argument;
}

/* Spaces separate the arguments, but for those in brackets. */
static int argument_length(const char *text)
{
    int length = 0;
    for (int depth = 0; text[length] && (text[length] != ' ' || depth > 0); length++)
        depth += !!strchr("([", text[length]) - !!strchr(")]", text[length]);
    return length;
}

static void parse_arguments(const struct reader *reader, const char *text,
                            struct perch_marker *marker)
{
    VEC(struct perch_marker_argument) arguments = {0};
    while (*(text += strspn(text, " ")) && arguments.count < MOST_ARGUMENTS) {
        AUTO(mem_drop) char *one = text_format("%.*s", argument_length(text), text);
        vec_push(&arguments, parse_argument(reader, one));
        text += strlen(one);
    }
    marker->arguments = arguments.items;
    marker->argument_count = arguments.count;
}

static const char *take_string(struct bytes *rest)
{
    const uint8_t *start = rest->data;
    const uint8_t *end = memchr(start, '\0', rest->size);
    if (!end)
        return NULL;
    *rest = (struct bytes){end + 1, rest->size - (size_t)(end + 1 - start)};
    return (const char *)start;
}

/* The linker leaves the notes of code that it has dropped. */
static bool is_code(struct module_file *file, addr_t address)
{
    vec_each (code, &module_file_layout(file)->code)
        if (range_has(*code, address))
            return address != 0;
    return false;
}

static void add_marker(const struct reader *reader, struct bytes note)
{
    struct note_head head;
    if (note.size < sizeof head)
        return;
    memcpy(&head, note.data, sizeof head);
    struct bytes rest = {note.data + sizeof head, note.size - sizeof head};
    struct perch_marker marker = {.provider = take_string(&rest)};
    marker.name = take_string(&rest);
    const char *arguments = take_string(&rest);

    /* Prelinking moves the sections, and leaves the notes as they were. */
    uint64_t moved = reader->base && head.base ? reader->base - head.base : 0;
    if (!arguments || !is_code(reader->module->file, head.address + moved))
        return;
    marker.address = head.address + moved + reader->module->bias;
    marker.semaphore = head.semaphore ? head.semaphore + moved + reader->module->bias : 0;
    parse_arguments(reader, arguments, &marker);
    vec_push(&reader->markers->all, marker);
}

static void read_notes(const struct reader *reader, Elf_Data *data)
{
    const uint8_t *bytes = data->d_buf;
    GElf_Nhdr note;
    for (size_t next = 0, owner, value; reader->markers->all.count < MOST_MARKERS &&
                                        (next = gelf_getnote(data, next, &note, &owner, &value));)
        if (note.n_type == NOTE_TYPE && note.n_namesz == sizeof NOTE_OWNER &&
            memcmp(bytes + owner, NOTE_OWNER, sizeof NOTE_OWNER) == 0)
            add_marker(reader, (struct bytes){bytes + value, note.n_descsz});
}

static struct module_markers *read_markers(const struct perch_module *module)
{
    struct reader reader = {.module = module, .markers = NEW(struct module_markers)};
    Elf *elf = module->file->elf;
    GElf_Ehdr header;
    struct image_section section;
    if (!elf || !gelf_getehdr(elf, &header))
        return reader.markers;
    reader.isa = isa_of(header.e_machine);
    if (image_section_named(elf, ".stapsdt.base", &section))
        reader.base = section.header.sh_addr;
    Elf_Data *data =
        image_section_named(elf, ".note.stapsdt", &section) ? image_section_data(&section) : NULL;
    if (data)
        read_notes(&reader, data);
    return reader.markers;
}

size_t perch_module_markers(struct perch_module *module,
                            void (*visit)(const struct perch_marker *, void *), void *context)
{
    if (!module)
        return 0;
    if (!module->markers)
        module->markers = read_markers(module);
    for (size_t i = 0; visit && i < module->markers->all.count; i++)
        visit(&module->markers->all.items[i], context);
    return module->markers->all.count;
}

void module_markers_free(struct module_markers *markers)
{
    if (!markers)
        return;
    vec_each (marker, &markers->all)
        mem_drop(&marker->arguments);
    vec_free(&markers->all);
    free(markers);
}
