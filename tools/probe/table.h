/* Hash tables in the memory that the controller shares with all threads of all targets.
 * - Nobody waits for anybody, and every loop has a bound. A thread that dies loses at most a cell.
 * - A cell joins the chain of one bucket and stays there, so that chains can be walked at any time.
 *   When its key is removed, the cell serves that key again, or the next new one of its bucket.
 * - At most one cell has a given key. The key only changes along with the cell's generation, and
 * the value is swapped together with that, so that no update can land on another key.
 * - A value of several words has a cell to itself, which the key's cell refers to.
 * - The target can write all this, and a handler's `struct table` too. Only `struct memory` is
 *   trusted, and every access is kept within it. */
#pragma once

#include "operators.h"

enum {
    LINE_SIZE = 64,
    MOST_WORDS = 511,              /* of a key, a value or a record; also a mask */
    MEMORY_MARGIN = 8 * 1024,      /* holds the largest cell */
    TABLE_SIZE = 32 * 1024 * 1024, /* of the cells */
};

/* Places in it are numbers of cache lines. */
struct memory {
    uint8_t *base;
    uint64_t last_line; /* MEMORY_MARGIN follows */
};

struct table {
    uint32_t header;
    uint32_t cells;
    uint32_t capacity;
    uint16_t cell_lines;
    uint16_t key_words;
    uint16_t value_words;
    uint8_t hash_shift; /* leaves the number of a bucket */
    uint8_t only_grows; /* no key is ever removed */
};

/* Given the numbers of words, places the table at `*line` and moves that past it. */
void table_lay_out(struct table *table, uint64_t most_keys, uint32_t *line);

/* For values of one word. A missing one counts as 0, except for a minimum or maximum. Returns the
 * value as it was. */
PERCH_HANDLER uint64_t table_update(struct memory memory, const struct table *table,
                                    const uint64_t *key, enum operation operation,
                                    uint64_t operand);

/* The same with DO_ADD, but faster. */
PERCH_HANDLER void table_add(struct memory memory, const struct table *table, const uint64_t *key,
                             uint64_t amount);

/* Faster still, for keys of one or two words. */
PERCH_HANDLER void table_add_short(struct memory memory, const struct table *table, uint64_t first,
                                   uint64_t second, uint64_t amount);

/* For values of several words. */
PERCH_HANDLER void table_store(struct memory memory, const struct table *table, const uint64_t *key,
                               const uint64_t *value);

/* Gives zeros and false if the key is missing or was zeroed. */
PERCH_HANDLER bool table_load(struct memory memory, const struct table *table, const uint64_t *key,
                              uint64_t *value);
PERCH_HANDLER void table_remove(struct memory memory, const struct table *table,
                                const uint64_t *key);

/* The rest is for the controller. */

enum sweep {
    SWEEP_KEEP,
    SWEEP_ZERO,
    SWEEP_REMOVE,
};

enum presence {
    IS_MISSING,
    IS_ZEROED,
    IS_PRESENT,
};

uint32_t table_cells_used(struct memory memory, const struct table *table);
uint64_t table_dropped(struct memory memory, const struct table *table);

/* Reads a cell's key and value, and in the same step does with it as `sweep` says. */
enum presence table_sweep(struct memory memory, const struct table *table, uint32_t index,
                          enum sweep sweep, uint64_t *key, uint64_t *value);
