/* ClickHouse's TabSeparated rows, and its literals. */
#pragma once

#include "trace/wire.h"

PRINTF_LIKE(2, 3) void rows_print(struct wire_out *out, const char *format, ...);

/* Any text, such that it stays one value: in a row, or between single quotes in a statement. */
void rows_put_text(struct wire_out *out, const char *text);

void rows_put_hex(struct wire_out *out, struct bytes bytes);

/* Takes apart an answer, in place. A value that is missing or malformed sets `bad`, and gives zero
 * or nothing. */
struct rows {
    char *rest; /* ends with a zero byte */
    bool is_row_over;
    bool bad;
};

/* Returns false after the last row, or once something is bad. */
bool rows_next(struct rows *rows);
const char *rows_get_text(struct rows *rows);
uint64_t rows_get_number(struct rows *rows);
double rows_get_real(struct rows *rows);
