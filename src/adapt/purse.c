#include "adapt/purse.h"

#include "control/governor.h"

#include <math.h>

/* The tolls are estimates, so not all income is spent. */
#define THRIFT 0.85
#define SHARE_FOR_LOOKS 0.85 /* of the advance: a look must not leave it blind */
#define MOST_DEBT 2          /* in advances: reading a huge program must not blind it for long */
#define FADING 0.05          /* of the load, in a tick */
#define LEAST_EARNINGS 0.1   /* in CPUs. The advance is that of LEAST_LOAD at least. */
#define TIGHT 0.5            /* a debt, in advances */

enum {
    LONG_BLINDNESS = 30, /* ticks */
    LONGEST_BLINDNESS = 63
};

/* In calm, it samples a tick after so many without, if it owes less than this share of the
 * advance. */
static const struct {
    unsigned unsampled;
    double share;
} routine[] = {{0, 0}, {3, 0.25}, {7, TIGHT}, {15, 0.6}, {31, 0.7}};

static double income_in(const struct purse *purse, uint64_t time)
{
    return purse->budget * purse->load * (double)time;
}

void purse_settle(struct purse *purse, const struct journal_tick *tick, uint64_t spent)
{
    double earnings = fmax(gauge_reading(tick, GAUGE_CPU), LEAST_EARNINGS);
    double load = fmax(earnings, LEAST_LOAD);
    purse->load = purse->now ? purse->load + FADING * (load - purse->load) : load;
    purse->now = tick->start + tick->length;
    purse->balance += THRIFT * purse->budget * earnings * (double)tick->length;
    purse->balance -= (double)spent - (double)purse->spent;
    purse->balance = fmin(purse->balance, income_in(purse, LATER_TERM));
    purse->balance = fmax(purse->balance, -MOST_DEBT * income_in(purse, FIRST_TERM));
    purse->spent = spent;
    purse->unsampled = tick->attention == ATTENTION_STACKS ? 0 : purse->unsampled + 1;
}

bool purse_affords(const struct purse *purse, uint64_t cost)
{
    return purse->balance + SHARE_FOR_LOOKS * income_in(purse, FIRST_TERM) > (double)cost;
}

bool purse_affords_stacks(const struct purse *purse, bool is_curious)
{
    double advance = income_in(purse, MIN(purse->end - MIN(purse->now, purse->end), FIRST_TERM));
    for (size_t i = 0; i < COUNT_OF(routine); i++)
        if (purse->unsampled >= routine[i].unsampled &&
            purse->balance + routine[i].share * advance > 0)
            return true;
    return (is_curious || purse->unsampled >= LONGEST_BLINDNESS) &&
           purse->balance + income_in(purse, FIRST_TERM) > 0;
}

bool purse_is_tight(const struct purse *purse)
{
    return purse->balance + TIGHT * income_in(purse, FIRST_TERM) < 0;
}

bool purse_is_empty(const struct purse *purse)
{
    return purse->unsampled > LONG_BLINDNESS && !purse_affords_stacks(purse, true);
}
