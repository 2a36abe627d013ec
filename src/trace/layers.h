/* Generated code, whose addresses are used again and again. A binary has one meaning for each
 * address, so such code is spread over *layers*: binaries in which no two names overlap. */
#pragma once

#include "trace/records.h"

#include "base/vec.h"

struct catalog;
struct catalog_space;

/* All zero is empty. */
struct layers {
    VEC(struct layered_name {
        struct trace_name name;
        size_t order; /* in the file */
        size_t layer;
    }) names;
    VEC(struct layered_block {
        struct trace_block block; /* with bytes of its own, or none */
        addr_t function;
        uint32_t generation;
        size_t index; /* among the space's blocks */
    }) blocks;
};

/* Gives each block its layer, before they are linked, and frees what it was given. */
void layers_sort_out(struct catalog *catalog, struct catalog_space *space);
void layers_free(struct layers *layers);
