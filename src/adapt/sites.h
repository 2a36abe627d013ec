/* What is known of each place in the code that a stack has shown: its function, and the way to its
 * caller. That is worked out once for all processes, so that a frame costs a few lookups. */
#pragma once

#include "judge/journal.h"
#include "target/maps.h"
#include "target/way_out.h"

struct site {
    uint32_t function; /* in the journal; 0 if that is full */
    uint32_t depth;    /* of the site in its function, in bytes */
    struct way_out way_out;
    enum component component; /* of the system call that the function makes, if it is libc's */
};

struct sites {
    struct journal *journal;
    struct map files;    /* by device and inode */
    struct map symbols;  /* by function: the names that a probe takes */
    struct map kinships; /* for walk.c, by return address and function */
};

/* For a return address, give the byte before it. NULL if no code is mapped there. */
const struct site *sites_find(struct sites *sites, const struct process *process,
                              const struct maps *maps, addr_t address);

/* After each tick with stacks, it bounds their memory. Sites that were found before may be gone. */
void sites_trim(struct sites *sites);

/* NULL for a function with no name. */
const char *sites_symbol(const struct sites *sites, uint32_t function);

void sites_free(struct sites *sites);
