#include "image/jit_names.h"

#include <ctype.h>
#include <string.h>

#define LARGEST_FUNCTION MIB(64)
#define NEVER_AGAIN (UINT64_C(1) << 62)

enum {
    LONGEST_NAME = 4096,
    DUMP_MAGIC = 0x4a695444,
    CODE_LOAD = 0,
    CODE_MOVE = 1,
};

struct dump_header {
    uint32_t magic;
    uint32_t version;
    uint32_t size;
};

struct dump_record {
    uint32_t kind;
    uint32_t size;
    uint64_t time;
};

/* Its name and its code follow. */
struct dump_load {
    struct dump_record record;
    uint32_t pid;
    uint32_t tid;
    uint64_t place;
    uint64_t start;
    uint64_t size;
    uint64_t number;
};

struct dump_move {
    struct dump_record record;
    uint32_t pid;
    uint32_t tid;
    uint64_t place;
    uint64_t old_start;
    uint64_t start;
    uint64_t size;
};

void jit_name_list_free(jit_name_list *names)
{
    vec_each (name, names)
        free(name->text);
    vec_free(names);
}

static void add(jit_name_list *out, addr_t start, uint64_t size, struct bytes text)
{
    if (size && size <= LARGEST_FUNCTION && start + size > start && text.size && *text.data)
        vec_push(out,
                 (struct jit_name){{start, start + size},
                                   text_format("%.*s", (int)MIN(text.size, (size_t)LONGEST_NAME),
                                               (const char *)text.data),
                                   0});
}

/* The line ends in a newline, so no number goes on beyond it. */
static bool take_number(const char **at, uint64_t *out)
{
    char *end;
    if (!isxdigit((uint8_t) * *at))
        return false;
    *out = strtoull(*at, &end, 16);
    *at = end + strspn(end, " \t");
    return *at != end;
}

uint64_t jit_names_parse_map(struct bytes bytes, jit_name_list *out)
{
    const uint8_t *line = bytes.data;
    const uint8_t *last = bytes.data + bytes.size;
    for (const uint8_t *end; (end = memchr(line, '\n', (size_t)(last - line))); line = end + 1) {
        const char *at = (const char *)line;
        uint64_t start;
        uint64_t size;
        if (!take_number(&at, &start) || !take_number(&at, &size))
            continue;
        struct bytes name = {(const uint8_t *)at, (size_t)(end - (const uint8_t *)at)};
        name.size -= name.size && end[-1] == '\r';
        add(out, start, size, name);
    }
    return last - line > 2 * (ptrdiff_t)LONGEST_NAME ? bytes.size : (uint64_t)(line - bytes.data);
}

/* False if its name has not all been written yet. */
static bool parse_load(struct bytes bytes, jit_name_list *out)
{
    struct dump_load load;
    if (bytes.size < sizeof load)
        return false;
    memcpy(&load, bytes.data, sizeof load);
    struct bytes text = {bytes.data + sizeof load, bytes.size - sizeof load};
    if (text.size < LONGEST_NAME && !memchr(text.data, 0, text.size))
        return false;
    add(out, load.start, load.size, text);
    return true;
}

static bool parse_move(struct bytes bytes, jit_name_list *out)
{
    struct dump_move move;
    if (bytes.size < sizeof move)
        return false;
    memcpy(&move, bytes.data, sizeof move);
    if (move.size && move.size <= LARGEST_FUNCTION && move.start + move.size > move.start)
        vec_push(out,
                 (struct jit_name){{move.start, move.start + move.size}, NULL, move.old_start});
    return true;
}

uint64_t jit_names_parse_dump(struct bytes bytes, bool is_start, jit_name_list *out)
{
    uint64_t offset = 0;
    if (is_start) {
        struct dump_header header;
        if (bytes.size < sizeof header)
            return 0;
        memcpy(&header, bytes.data, sizeof header);
        offset =
            header.magic == DUMP_MAGIC && header.size >= sizeof header ? header.size : NEVER_AGAIN;
    }
    for (struct dump_record record; offset + sizeof record <= bytes.size; offset += record.size) {
        struct bytes rest = {bytes.data + offset, bytes.size - offset};
        memcpy(&record, rest.data, sizeof record);
        if (record.size < sizeof record)
            return record.size ? NEVER_AGAIN : offset;
        if ((record.kind == CODE_LOAD && !parse_load(rest, out)) ||
            (record.kind == CODE_MOVE && !parse_move(rest, out)))
            break;
    }
    return offset;
}

char *jit_name_shorten(const char *text)
{
    size_t tag = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz");
    if (isupper((uint8_t)text[0]) && text[tag] == ':' && text[tag + 1] != ':') {
        const char *name = text + tag + 1 + strspn(text + tag + 1, "*~^+");
        size_t length = strcspn(name, " ");
        return length ? text_format("%.*s", (int)length, name) : text_copy(text);
    }
    const char *end = strchr(text, '(');
    const char *name = end;
    while (name && name > text && name[-1] != ' ')
        name--;
    return end && end > name ? text_format("%.*s", (int)(end - name), name) : text_copy(text);
}
