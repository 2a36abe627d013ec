#include "format.h"

#include <ctype.h>
#include <string.h>

enum {
    MOST_DIGITS = 4 /* of a width or a precision */
};

static int scan_digits(const char **cursor)
{
    int number = 0;
    for (int i = 0; i < MOST_DIGITS && isdigit((unsigned char)**cursor); i++)
        number = number * 10 + *(*cursor)++ - '0';
    return number;
}

static int scan_length(const char **cursor)
{
    static const struct {
        const char *text;
        int bits;
    } lengths[] = {{"hh", 8}, {"h", 16}, {"ll", 64}, {"l", 64}, {"z", 64}, {"j", 64}, {"t", 64}};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        size_t size = strlen(lengths[i].text);
        if (strncmp(*cursor, lengths[i].text, size) == 0) {
            *cursor += size;
            return lengths[i].bits;
        }
    }
    return 32;
}

bool format_next(const char **cursor, struct conversion *out)
{
    const char *at = strchr(*cursor, '%');
    if (!at)
        return false;
    *out = (struct conversion){.start = at++, .precision = -1};
    for (; *at && strchr("-+ #0", *at); at++)
        if (!strchr(out->flags, *at))
            out->flags[strlen(out->flags)] = *at;
    out->width = scan_digits(&at);
    if (*at == '.') {
        at++;
        out->precision = scan_digits(&at);
    }
    out->bits = scan_length(&at);
    if (strchr("diuxXocsp%", *at))
        out->letter = *at;
    *cursor = *at ? at + 1 : at;
    return true;
}

size_t format_cut(const struct conversion *conversion, const char *text)
{
    bool is_whole = conversion->letter != 's' || conversion->precision < 0;
    size_t size = is_whole ? strlen(text) : strnlen(text, (size_t)conversion->precision);
    /* Half a character would not be text. */
    while (size && (text[size] & 0xc0) == 0x80)
        size--;
    return size;
}

void format_text(const struct conversion *conversion, const char *text, FILE *out)
{
    int width = strchr(conversion->flags, '-') ? -conversion->width : conversion->width;
    fprintf(out, "%*.*s", width, (int)format_cut(conversion, text), text);
}

void format_number(const struct conversion *conversion, uint64_t number, FILE *out)
{
    char text[32];
    if (conversion->letter == 'p') {
        snprintf(text, sizeof text, "%#llx", (unsigned long long)number);
        format_text(conversion, number ? text : "(nil)", out);
        return;
    }
    int unused_bits = 64 - conversion->bits;
    number <<= unused_bits;
    bool has_sign = strchr("di", conversion->letter);
    number = has_sign ? (uint64_t)((int64_t)number >> unused_bits) : number >> unused_bits;
    snprintf(text, sizeof text, "%%%s*.*ll%c", conversion->flags, conversion->letter);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    fprintf(out, text, conversion->width, conversion->precision, (unsigned long long)number);
#pragma GCC diagnostic pop
}
