/* The formats of printf, for checking and for printing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct conversion {
    const char *start; /* at the % */
    char flags[6];
    int width;
    int precision; /* or -1 */
    int bits;
    char letter; /* 0 if it is not valid */
};

/* Finds the next one, and moves the cursor past it. */
bool format_next(const char **cursor, struct conversion *out);

void format_number(const struct conversion *conversion, uint64_t number, FILE *out);
/* How many bytes of the text the precision leaves. */
size_t format_cut(const struct conversion *conversion, const char *text);
void format_text(const struct conversion *conversion, const char *text, FILE *out);
