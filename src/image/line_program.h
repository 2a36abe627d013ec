/* Runs a DWARF line number program, versions 2 to 5.
 * libdw can too, but it merges the sequences. Linkers move the sequences of discarded functions to
 * address 0, from where they reach over live code; once merged, they give it wrong lines. */
#pragma once

#include "base/vec.h"

struct line_row {
    struct range range;
    uint32_t file; /* an index into the unit's file table */
    union {
        uint32_t line;
        uint32_t column; /* of a statement, whose line is known */
    };
};

struct line_table {
    VEC(struct line_row) rows; /* ascending and disjoint; none is empty or for line 0 */
};

/* `program` starts at the unit's header, is untrusted, and may go on past the unit.
 * Keeps the complete sequences that start within `code`. The caller frees the rows. */
struct line_table line_program_run(struct bytes program, struct range code);

/* The same, but faster and with one row for each sequence, of which only the range counts. */
struct line_table line_program_outline(struct bytes program, struct range code);

/* The same with an empty row for each statement that starts on the line, which is not 0, of any
 * file. They are in no order. */
struct line_table line_program_statements(struct bytes program, struct range code, uint32_t line);

/* The size of the unit that `program` starts with, if its header names its files in full, which
 * they do from version 5. Otherwise 0. */
size_t line_program_standalone_size(struct bytes program);
