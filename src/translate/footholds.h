/* How far a stopped thread had come with a block's statements, so that it does each exactly once.
 */
#pragma once

#include "translate/translator.h"

struct foothold {
    addr_t block; /* as tools have seen it; a copy_key */
    addr_t pc;
    uint32_t done;        /* that instruction's statements below this number */
    bool is_in_statement; /* the next one, so a fault is that one's */
};

/* For a thread at a cache address that stands for the native one. False if it is in no block. */
bool foothold_find(const struct translator *translator, addr_t address, addr_t pc,
                   struct foothold *out);

/* Like translator_resume, with a translation of just the rest of that block. */
struct translation foothold_resume(struct translator *translator, enum version version,
                                   struct foothold at);
