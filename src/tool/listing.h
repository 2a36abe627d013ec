/* A stretch of the program's own code, decoded from its start. */
#pragma once

#include "tool/internal.h"

struct listing {
    struct range range;
    uint8_t *bytes;
    VEC(struct insn) insns;
    bool is_certain; /* all of it decodes, so these are its instructions */
};

struct listing listing_of(const struct perch_process *process, struct range range);
void listing_free(struct listing *listing);
