#include "control/schedule.h"

#include "base/clock.h"

#include <sys/random.h>

struct schedule schedule_start(const struct settings *settings, uint64_t now)
{
    return (struct schedule){settings, now, now};
}

void schedule_advance(struct schedule *schedule, uint64_t now)
{
    const struct settings *settings = schedule->settings;
    if (!settings->window) {
        schedule->opens_at = NEVER;
        return;
    }
    uint64_t periods = MAX(1, (now - schedule->period_start) / settings->every);
    schedule->period_start += periods * settings->every;

    uint64_t random;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random)
        random = now;
    schedule->opens_at = schedule->period_start + random % (settings->every - settings->window + 1);
}
