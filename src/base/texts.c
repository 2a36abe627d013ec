#include "base/texts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

const char *texts_keep(struct texts *texts, const char *text)
{
    const size_t overhead = 64; /* of malloc and the map */
    size_t size = strlen(text) + 1;
    for (uint64_t key = XXH3_64bits(text, size);; key++) {
        char *kept = map_get_pointer(&texts->by_hash, key);
        if (!kept) {
            kept = text_copy(text);
            map_set_pointer(&texts->by_hash, key, kept);
            texts->memory += size + overhead;
        }
        if (strcmp(kept, text) == 0)
            return kept;
    }
}

void texts_free(struct texts *texts)
{
    map_each (entry, &texts->by_hash)
        free(map_pointer(entry->value));
    map_free(&texts->by_hash);
}

/* The length of the UTF-8 character that the text starts with, or 0 if it is malformed. */
static size_t decode_utf8(const uint8_t *text, uint32_t *out)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    *out = text[0];
    if (text[0] < 0x80)
        return 1;
    size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;

    *out &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *out = *out << 6 | (text[i] & 0x3fU);
    }
    bool is_surrogate = *out >= 0xd800 && *out <= 0xdfff;
    return *out < smallest[length] || *out > 0x10ffff || is_surrogate ? 0 : length;
}

static bool is_control(uint32_t character)
{
    static const struct range controls[] = {
        {0x00, 0x20},     /* ASCII's */
        {0x7f, 0xa0},     /* delete, and those of Latin-1 */
        {0x2028, 0x202f}, /* line breaks, and overrides of the writing direction */
        {0x2066, 0x206a}, /* more of the latter */
    };
    for (size_t i = 0; i < COUNT_OF(controls); i++)
        if (range_has(controls[i], character))
            return true;
    return false;
}

char *text_printable(const char *text)
{
    const size_t escape_size = sizeof "\\xff";
    char *printable = mem_zeroed(strlen(text) + 1, escape_size - 1);
    char *out = printable;
    for (const uint8_t *in = (const uint8_t *)text; *in;) {
        uint32_t character;
        size_t length = decode_utf8(in, &character);
        if (length && !is_control(character)) {
            out = mempcpy(out, in, length);
            in += length;
        } else {
            out += snprintf(out, escape_size, "\\x%02x", *in++);
        }
    }
    return printable;
}
