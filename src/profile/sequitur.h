/* Nevill-Manning and Witten's Sequitur: a grammar for a sequence, built as that grows, in which no
 * two symbols stand together twice and every rule is used twice. So its rules are what repeats. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

enum {
    SEQUITUR_MOST_SYMBOLS = 1 << 26, /* in the sequence; and each is below this */
};

/* All zero is empty. */
struct grammar {
    VEC(struct grammar_node {
        uint32_t before;
        uint32_t after;
        uint32_t value; /* its kind, and a symbol or a rule's head */
        uint32_t uses;  /* of a head */
    }) nodes;
    VEC(uint32_t) spare;
    VEC(uint32_t) freed; /* which are spare once this symbol has been added */
    struct map pairs;
};

typedef VEC(uint32_t) symbol_list;

void grammar_add(struct grammar *grammar, uint32_t symbol);
void grammar_free(struct grammar *grammar);

/* Visits parts of the sequence of at least some length that repeat, and never overlap. A part that
 * is mostly made of commoner ones is left to those. */
void grammar_find_repeats(const struct grammar *grammar, size_t shortest,
                          void (*visit)(void *context, const symbol_list *symbols, uint64_t count),
                          void *context);
