/* The output of a command that reads. It takes the place of a file only once it is whole, since
 * part of a profile would pass for all of it. All zero is closed. */
#pragma once

#include "base/error.h"

#include <stdio.h>

struct draft {
    const char *path; /* "-" is standard output */
    FILE *file;
    char *temporary;  /* beside the path; NULL if that is a pipe, a device or the like */
    char *place;      /* the path, with links resolved */
    bool is_nameless; /* so far */
};

/* Fails if the output is the same file as the input, which may be NULL. */
MUST_USE struct error *draft_check_against(const char *output, const char *input);

MUST_USE struct error *draft_open(const char *path, struct draft *out);
MUST_USE struct error *draft_keep(struct draft *draft);

/* If it was not kept, nothing is left of it. */
void draft_drop(struct draft *draft);
