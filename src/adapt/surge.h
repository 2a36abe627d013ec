/* A brief fault may be over before a whole tick has shown it. So the CPU clocks are also read a few
 * times within a tick. Each surge makes the next need more, so that a service which works in
 * bursts has one in about twenty ticks. All zero is new. */
#pragma once

#include "adapt/census.h"

#define GLANCE_PERIOD (TICK_LENGTH / 4)

struct surge {
    bool is_seen; /* in this tick */
    double wariness;
    uint64_t time; /* of the latest glance */
    uint64_t cpu;
};

/* The census was updated at that time. */
void surge_begin_tick(struct surge *surge, uint64_t start);

/* True at most once in a tick. It may be called at any rate, and may add members. */
bool surge_look(struct surge *surge, struct census *census, double usual_load);
