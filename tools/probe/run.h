/* A script at work. */
#pragma once

#include "script.h"

#include <perch/tool.h>

/* A clause compiled for one of its points. Markers and offsets have one for each address. */
struct site {
    struct run *run;
    const struct clause *clause;
    const struct point *point;
    const char *path; /* of the module, if the site is for one address */
    perch_addr address;
    const char *marker_name; /* PROVIDER:NAME */
    uint32_t start;          /* of its code */
    perch_probe_id probe;    /* 0 if it runs in the controller */
};

struct run {
    struct script script;
    uint64_t began;
    bool has_exited;

    struct memory memory;
    struct shared *shared;
    struct program program; /* the controller's own */
    uint32_t instruction_count;
    uint64_t work; /* of the generator */

    size_t site_count;
    struct site sites[MOST_SITES];
    size_t place_count; /* as far as it is known at the start */

    struct known_process *processes; /* the newest first */
    struct known_thread *threads;
};

/* generator.c */

/* Compiles the clause, and fills in the kind, the condition and the response. It complains. */
void generate(struct site *site, const struct perch_marker *marker,
              struct perch_probe_options *options);

/* sites.c; the first two complain. */

void sites_create(struct run *run);
void sites_add_module(struct run *run, struct perch_module *module);
void sites_switch(struct run *run, uint64_t clause, bool is_on);
void sites_tell_unmatched(struct run *run);

/* maps.c */

/* Gives the maps their places, and returns the end of the last. */
uint32_t maps_lay_out(struct run *run, uint32_t first_line);
void maps_take_counters(struct run *run);
void map_sweep(struct run *run, const struct map *map, enum sweep sweep);
void map_print(struct run *run, const struct map *map, enum sweep sweep, uint64_t top,
               uint64_t divisor);
void maps_print_all(struct run *run);

/* names.c */

void names_add_process(struct run *run, const struct perch_process *process);
void names_add_thread(struct run *run, int tid);
void names_refresh_threads(void *context);
void names_free(struct run *run);

/* Any words will do, and nothing in the output can harm a terminal. */
void value_print(const struct run *run, struct type type, const uint64_t *words, int indent,
                 FILE *out);
