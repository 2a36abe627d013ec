/* Text and numbers, made fit for people to read. */
#include "base/clock.h"
#include "cli/cli.h"

#include <stdio.h>
#include <string.h>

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

char *cli_printable(const char *text)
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

struct unit {
    uint64_t size;
    const char *suffix;
};

/* In the largest of the units, which ascend, with a decimal where it adds something. */
static struct cli_quantity in_units(uint64_t amount, const struct unit *units, size_t unit_count)
{
    const struct unit *unit = units;
    while (unit + 1 < units + unit_count && (double)amount >= 0.9995 * (double)unit[1].size)
        unit++;
    double value = (double)amount / (double)unit->size;
    bool is_whole = value >= 99.95 || (uint64_t)(value * 10 + 0.5) % 10 == 0;

    struct cli_quantity quantity;
    snprintf(quantity.text, sizeof quantity.text, "%.*f%s", is_whole ? 0 : 1, value, unit->suffix);
    return quantity;
}

struct cli_quantity cli_size(uint64_t bytes)
{
    static const struct unit units[] = {
        {1, " B"}, {KIB(1), " KiB"}, {MIB(1), " MiB"}, {MIB(1024), " GiB"}};
    return in_units(bytes, units, COUNT_OF(units));
}

struct cli_quantity cli_duration(uint64_t ns)
{
    static const struct unit units[] = {
        {1, " ns"}, {MICROSECOND, " us"}, {MILLISECOND, " ms"}, {SECOND, " s"}};
    return in_units(ns, units, COUNT_OF(units));
}

struct cli_quantity cli_count(uint64_t count)
{
    static const struct unit units[] = {
        {1, ""}, {1000000, " million"}, {1000000000, " billion"}, {1000000000000, " trillion"}};
    return in_units(count, units, COUNT_OF(units));
}
