/* Hot data streams: sequences of references to data that repeat. */
#pragma once

#include "profile/sequitur.h"

#include <perch/tool.h>

enum {
    SHORTEST_STREAM = 8,
    MOST_REFERENCES = 3 << 20, /* more are ignored */
};

/* All zero is empty. */
struct streams {
    struct grammar grammar;
    VEC(struct perch_reference) references; /* by their symbols */
    struct map symbols;                     /* plus one */
    VEC(uint32_t) counts;                   /* likewise */
    uint32_t before, latest;                /* plus one; the latest is not yet in the grammar */
    uint64_t count;
};

struct stream {
    struct perch_reference *references;
    size_t length;
    uint64_t count;
};

typedef VEC(struct stream) stream_list;

/* Returns whether there is room for more. */
bool streams_add(struct streams *streams, struct perch_reference reference);
void streams_free(struct streams *streams);

/* The hottest first: by length times count. */
stream_list streams_find(struct streams *streams);
void stream_list_free(stream_list *list);
