/* Lasting copies of texts, in which equal ones are the same pointer. All zero is empty. */
#pragma once

#include "base/map.h"

struct texts {
    struct map by_hash;
    uint64_t memory; /* roughly */
};

const char *texts_keep(struct texts *texts, const char *text);
void texts_free(struct texts *texts);

/* A copy of untrusted text that is safe on a terminal and on a line of a file: valid UTF-8 with no
 * control characters. */
char *text_printable(const char *text);
