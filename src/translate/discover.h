/* Finds the code of a region, and lists it in the intermediate form. */
#pragma once

#include "arch/arch.h"
#include "translate/modules.h"

enum {
    /* A thread waits while they are translated, and others behind it. */
    USUAL_REGION_INSNS = 512,
    OBSERVED_REGION_INSNS = 24, /* little of that version ever runs */
    MAX_REGION_INSNS = 8192,
    MAX_REGION_SPAN = 1 << 18
};

/* Consecutive instructions, decoded in one go. */
struct run {
    addr_t start;
    uint32_t first;
    uint32_t count;
};

/* Working memory, kept from region to region. The list points into it. */
struct discovery {
    struct insn insns[MAX_REGION_INSNS];
    size_t insn_count;
    /* For each address from the start of the bounds; all zero between regions. */
    uint8_t marks[MAX_REGION_SPAN + MAX_REGION_INSNS * MAX_INSN_SIZE];
    uint16_t numbers[MAX_REGION_SPAN]; /* likewise, where a block starts */
    VEC(addr_t) leaders;
    VEC(struct run) runs;
};

struct region_request {
    const struct modules *modules;
    struct module *module;
    addr_t start;
    struct range bounds;     /* of where blocks start; at most MAX_REGION_SPAN */
    size_t usual_insns;      /* no block begins after this many */
    bool wants_whole_blocks; /* each runs on to a branch, also past where another starts */
    bool stops_at_calls;
    bool (*is_translated)(const void *context, addr_t pc);
    const void *context;
};

/* Lists a jump to `start`, and then, in address order and numbered from 0, the blocks in bounds
 * that `start` reaches by direct jumps and by returning from calls, short of those that are
 * translated. Every block ends in a transfer. */
void discover(struct discovery *discovery, const struct region_request *request, ir_list *out);

void discovery_free(struct discovery *discovery);
