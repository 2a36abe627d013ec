/* Learns how high the scores of calm ticks get. Their highest tenth is taken to fall off
 * exponentially, which tells how often a score will come that has never been seen.
 * All zero knows only what is typical of servers. */
#pragma once

#include "base/core.h"

enum {
    THRESHOLD_MEMORY = 2048 /* ticks */
};

struct threshold {
    float scores[THRESHOLD_MEMORY]; /* a ring */
    uint64_t count;

    /* The tail as the scores alone show it, and how many of them that is from. */
    double start;
    double scale;
    double weight;
};

void threshold_learn(struct threshold *threshold, double score);

/* How often in an hour a calm tick reaches the score; and the reverse. */
double threshold_rate(const struct threshold *threshold, double score);
double threshold_for(const struct threshold *threshold, double rate);
