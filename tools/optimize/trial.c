/* Finds out whether the plans help, by running from them and natively in turn. */
#include "optimize.h"

#include <math.h>

#define SETTLING (15 * MILLISECOND) /* after each change of pace */
#define SHORTEST_TURN (55 * MILLISECOND)
#define LONGEST_TURN (3 * SECOND)
#define TOLERANCE 0.03

enum {
    FEWEST_PASSES = 12, /* in a turn */
    MOST_PASSES = 4000, /* in a tick, or the breakpoints would slow the program down */
    FEWEST_PAIRS = 3,
    MOST_PAIRS = 14,
};

static void begin_turn(struct trial *trial, bool is_native, uint64_t now)
{
    perch_set_pace(is_native ? PERCH_NATIVE : PERCH_PLANNED);
    trial->is_native = is_native;
    trial->is_measuring = false;
    trial->since = now;
}

void trial_begin(struct trial *trial, uint64_t now)
{
    *trial = (struct trial){.latest = beacons_read()};
    begin_turn(trial, false, now);
}

double trial_speed(const struct trial *trial)
{
    return trial->pairs ? exp(trial->sum / trial->pairs) : 0;
}

/* Plans stay if they seem to help, and surely cost no more than the tolerance. */
static enum verdict judge(const struct trial *trial)
{
    if (trial->pairs < FEWEST_PAIRS)
        return VERDICT_OPEN;
    double pairs = trial->pairs;
    double mean = trial->sum / pairs;
    double variance = fmax(trial->sum_of_squares - pairs * mean * mean, 0) / (pairs - 1);
    double margin = (2 + 6 / pairs) * sqrt(variance / pairs);
    if (fabs(mean) < margin && trial->pairs < MOST_PAIRS)
        return VERDICT_OPEN;
    return mean > 0 && mean - margin > -TOLERANCE ? VERDICT_HELPS : VERDICT_NO_HELP;
}

static void end_turn(struct trial *trial, uint64_t now)
{
    double speed = (trial->latest.passes - trial->first.passes) /
                   fmax(trial->latest.time - trial->first.time, 1);
    if (trial->is_native) {
        double ratio = log(trial->planned_speed / speed);
        trial->pairs++;
        trial->sum += ratio;
        trial->sum_of_squares += ratio * ratio;
    }
    trial->planned_speed = speed;
    begin_turn(trial, !trial->is_native, now);
}

/* Rare passes are counted from one to another. */
enum verdict trial_advance(struct trial *trial, uint64_t now)
{
    struct reading before = trial->latest;
    trial->latest = beacons_read();
    double passes = trial->latest.passes - before.passes;
    if (passes > MOST_PASSES || now - trial->since > LONGEST_TURN)
        return VERDICT_UNKNOWN;
    if (passes < 1 || now - trial->since < (trial->is_measuring ? SHORTEST_TURN : SETTLING))
        return VERDICT_OPEN;
    if (!trial->is_measuring) {
        trial->is_measuring = true;
        trial->first = trial->latest;
        trial->since = now;
    } else if (trial->latest.passes - trial->first.passes >= FEWEST_PASSES) {
        end_turn(trial, now);
    }
    return trial->is_native ? VERDICT_OPEN : judge(trial);
}
