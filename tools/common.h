/* What the built-in tools share. Like them, it uses only the public interface and the C library. */
#pragma once

#include "options.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Zeroed. With no memory the controller aborts, which the target survives. */
__attribute__((returns_nonnull)) void *allocate(size_t size);

/* Adds to an array that only ever grows by this. */
#define PUSH(items, count, ...) \
    ((items) = with_room(items, count, sizeof *(items)), (items)[(count)++] = (__VA_ARGS__))
__attribute__((returns_nonnull)) void *with_room(void *items, size_t count, size_t size);

/* Items by any key. They are zero at first, and never move or go. All zero is empty. */
struct table {
    void **items; /* may be sorted */
    size_t count;
    void *index;
};

/* NULL if there is none. */
void *table_find(const struct table *table, const void *key, size_t key_size);
void *table_get(struct table *table, const void *key, size_t key_size, size_t item_size);

/* `compare` gets the items themselves. */
void table_sort(struct table *table, int (*compare)(const void *, const void *));

/* The code that the options function= and module= choose. */
struct scope {
    const char *function;
    const char *module;
    struct table searched; /* modules */
    struct table chosen;   /* functions */
    bool has_matched;
};

struct scope scope_from_options(void);
bool scope_has(struct scope *scope, const struct perch_insn *insn);

/* Fails the run if the options chose nothing that ran. */
void scope_check(const struct scope *scope);

/* Prints "function+0x12", "module+0x1234" or the address. */
void print_place(const struct perch_process *process, perch_addr address);
