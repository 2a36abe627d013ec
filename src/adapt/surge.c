#include "adapt/surge.h"

#include <math.h>

#define LEAST_SURGE 0.5 /* CPUs */
#define WARINESS_OF_SURGE 0.2
#define CALMING 0.01 /* in a tick */

void surge_begin_tick(struct surge *surge, uint64_t start)
{
    *surge = (struct surge){.wariness = fmax(surge->wariness - CALMING, 0), .time = start};
}

bool surge_look(struct surge *surge, struct census *census, double usual_load)
{
    struct surge before = *surge;
    if (surge->is_seen || clock_now() - surge->time < GLANCE_PERIOD * 3 / 4)
        return false;
    census_find_children(census);
    surge->time = clock_now();
    surge->cpu = census_glance(census);
    double load = ((double)surge->cpu - (double)before.cpu) / (double)(surge->time - before.time);
    surge->is_seen = load > usual_load + LEAST_SURGE * exp(surge->wariness);
    surge->wariness += surge->is_seen ? WARINESS_OF_SURGE : 0;
    return surge->is_seen;
}
