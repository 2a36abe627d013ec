#include "fleet/rows.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static const char special[] = "\\'\t\n\r\b\f";
static const char escaped[] = "\\'tnrbf";

void rows_print(struct wire_out *out, const char *format, ...)
{
    AUTO(mem_drop) char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0)
        abort();
    wire_put_raw(out, (struct bytes){(const uint8_t *)text, (size_t)size});
}

void rows_put_text(struct wire_out *out, const char *text)
{
    for (; *text; text++) {
        const char *found = strchr(special, *text);
        if (found)
            vec_push(out, '\\');
        vec_push(out, (uint8_t)(found ? escaped[found - special] : *text));
    }
}

void rows_put_hex(struct wire_out *out, struct bytes bytes)
{
    static const uint8_t digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.size; i++) {
        vec_push(out, digits[bytes.data[i] / 16]);
        vec_push(out, digits[bytes.data[i] % 16]);
    }
}

bool rows_next(struct rows *rows)
{
    rows->is_row_over = false;
    return !rows->bad && *rows->rest;
}

const char *rows_get_text(struct rows *rows)
{
    char *text = rows->rest;
    char *end = text + strcspn(text, "\t\n");
    rows->bad |= rows->is_row_over || !*end;
    if (rows->bad)
        return "";
    rows->is_row_over = *end == '\n';
    rows->rest = end + 1;
    char *out = text;
    for (const char *in = text; in < end; in++) {
        const char *found = *in == '\\' && in + 1 < end ? strchr(escaped, in[1]) : NULL;
        *out++ = (char)(found ? special[found - escaped] : *in);
        in += found != NULL;
    }
    *out = '\0';
    return text;
}

uint64_t rows_get_number(struct rows *rows)
{
    const char *text = rows_get_text(rows);
    errno = 0;
    uint64_t number = strtoull(text, NULL, 10);
    rows->bad |= errno || !*text || text[strspn(text, "0123456789")];
    return rows->bad ? 0 : number;
}

double rows_get_real(struct rows *rows)
{
    const char *text = rows_get_text(rows);
    char *end;
    double number = strtod(text, &end);
    rows->bad |= end == text || *end || !(number >= 0 && number < 1e30);
    return rows->bad ? 0 : number;
}
