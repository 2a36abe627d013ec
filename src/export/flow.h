/* What BOLT will make of a file's code: which functions it may give up on, and where it starts
 * basic blocks. The two guesses err in opposite directions.
 * - A function is irregular if in doubt. Whether BOLT takes its ranges depends on BOLT's patterns
 *   for jump tables and tail calls, and on its options.
 * - An address is no label if in doubt. One edge into the middle of a block makes BOLT discard the
 *   function's whole profile, whereas a missed label loses only the edge into it. */
#pragma once

#include "arch/isa.h"
#include "base/map.h"
#include "export/outline.h"
#include "profile/profile.h"

struct flow {
    const struct isa *isa;
    struct outline outline;
    struct map labels; /* a set of addresses */
    struct map calls;  /* by the address that each returns to */
};

/* The file is that of the binary, and must outlive the result. */
struct flow flow_survey(Elf *file, const struct profile *profile, const struct binary *binary);
void flow_drop(struct flow *flow);

/* Returns false if there is no instruction that perch can read. */
bool flow_decode(const struct flow *flow, addr_t pc, struct insn *out);

/* The call that returns to the address from within the same function, or 0. */
addr_t flow_call_before(const struct flow *flow, addr_t address);

/* Whether to go on from the instruction to the next is to enter another block of its function. */
bool flow_ends_block(const struct flow *flow, const struct insn *insn);
