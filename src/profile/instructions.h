/* The instructions in the code that a trace holds. It must have been opened with DETAIL_CODE. */
#pragma once

#include "arch/isa.h"
#include "trace/binary.h"

/* From the location to the end of a block; empty if the trace has no code there. */
struct bytes location_code(struct location location);

/* 0 if the trace has no code there. What does not decode is one, to the end of its block. */
size_t instruction_size(struct location location);

/* `at` is the location of each in turn, until the end or until the known code ends. */
#define each_instruction(at, start, end)           \
    for (struct location at = (start), next_ = at; \
         at.address < (end) && (next_.address += instruction_size(at)) > at.address; at = next_)

uint64_t instructions_between(struct location start, addr_t end);

/* The start of the branch that has its last byte there, or else the location itself. */
struct location branch_ending_at(struct location last_byte);
