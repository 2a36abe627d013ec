/* What the files of the optimiser give each other. It knows code by its address alone, so processes
 * that were forked from one another share a profile. */
#pragma once

#include "base/clock.h"
#include "profile/streams.h"

#include <perch/plan.h>
#include <string.h>

enum pass {
    PASS_LAYOUT,
    PASS_INLINING,
    PASS_DISPATCH,
    PASS_LOADS,
    PASS_TUNING,
    PASS_PREFETCH,
    PASSES
};

extern bool is_on[PASSES];

/* How often each has changed something, since all was last planned anew. */
extern uint64_t deeds[PASSES];

/* profile.c */
struct way {
    struct spot *to;
    uint64_t count;
};

/* A block that has been observed. */
struct spot {
    perch_addr start;
    perch_addr end;
    uint32_t length;
    unsigned classes; /* of its last instruction */

    uint64_t count;
    uint64_t calls; /* of that count, like the next two */
    uint64_t indirect_calls;
    uint64_t indirect_jumps;
    struct way ways[4]; /* on from it, unless it returns; the commonest, and never too high */
    uint32_t bursts;    /* in which it ran */
    uint32_t last_burst;
    bool is_planned; /* it was hot when the plans were made */
};

struct profile {
    VEC(struct spot *) spots;
    struct map by_start;
    uint64_t total; /* of the counts */
    uint64_t fresh; /* of that, since it last faded */
    uint32_t bursts;

    uint64_t in_burst;
    double strangeness; /* the share of blocks with no plan, in the latest bursts */
};

extern struct profile profile;

void profile_observe(struct perch_block *block);
void profile_take(const struct perch_batch *batch);
void profile_begin_burst(void);
void profile_fade(void); /* before more is learned */

/* NULL unless it has run. */
struct spot *spot_at(perch_addr start);

/* The way that at least so many hundredths of its runs take, or NULL. */
const struct way *spot_usual_way(const struct spot *spot, uint64_t percent);

/* planner.c */
struct node {
    struct perch_block *block;
    const struct spot *spot;
    double weight;
};

struct edge {
    size_t from;
    size_t to;
    double weight;
};

struct sketch {
    struct perch_plan *plan;
    VEC(struct node) nodes;
    VEC(struct edge) edges;
};

void planner_plan(struct perch_plan *plan, perch_addr start);
void planner_plan_anew(void);

/* layout.c */
void layout_place(struct sketch *sketch);

/* peephole.c */
void peephole_improve(struct perch_block *block);

/* misses.c: the loads that probably miss the cache, and that no CPU would foresee. */
enum {
    RECORD_BLOCK,
    RECORD_LOAD
};

struct load_site {
    perch_addr pc;
    uint64_t runs;
    uint64_t misses;
    uint64_t foreseen; /* of those, in a stream */
    perch_addr last;
    uint64_t stride;
    bool is_collected; /* since it misses often */
};

struct misses {
    VEC(struct load_site) sites;
    struct map by_pc; /* plus one */
    struct streams streams;
    uint64_t count;
    bool is_collecting; /* for the streams */
};

extern struct misses misses;

void misses_observe(struct perch_insn *insn);
void misses_take(uint64_t number, perch_addr address);
void misses_begin_collecting(void);
void misses_forget(void);
struct load_site *misses_site_at(perch_addr pc); /* or NULL */

/* The address of the instruction's load through a pointer, or NULL. */
const struct perch_value *load_address(struct perch_insn *insn);

/* prefetch.c */
void prefetch_start(void);
size_t prefetch_choose(void); /* from the misses; returns how many streams */
void prefetch_add(struct perch_insn *insn);
size_t prefetch_landmarks(perch_addr *out, size_t most); /* data that the hottest stream passes */

/* beacons.c: places that the program passes at a steady pace, natively or not. */
#define NO_BEACONS "it passes no place at a pace that can be counted"

struct reading {
    double passes;
    double time; /* CPU time, with perch's, and without that of counting */
};

void beacons_start(void);
void beacons_note_thread(const struct perch_event *event);
bool beacons_choose(void);
void beacons_add(struct perch_insn *insn);
void beacons_begin_counting(void); /* in plans, to see which are fit */
const char *beacons_light(void);   /* returns NULL, or why they cannot be */
void beacons_put_out(void);
struct reading beacons_read(void);

/* trial.c */
enum verdict {
    VERDICT_OPEN,
    VERDICT_HELPS,
    VERDICT_NO_HELP,
    VERDICT_UNKNOWN,
};

struct trial {
    bool is_native;
    bool is_measuring;
    uint64_t since;
    struct reading first;
    struct reading latest;
    double planned_speed;
    unsigned pairs;
    double sum; /* of the logarithms of planned over native speed */
    double sum_of_squares;
};

void trial_begin(struct trial *trial, uint64_t now);
enum verdict trial_advance(struct trial *trial, uint64_t now);
double trial_speed(const struct trial *trial); /* over native; 0 if unknown */
