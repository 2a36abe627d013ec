#include "control/schedule.h"

#include "control/internal.h"

#include <sys/random.h>

static void place_window(struct schedule *schedule, uint64_t now)
{
    const struct settings *settings = &schedule->settings;
    uint64_t random;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random)
        random = now;
    schedule->opens_at = schedule->period_start + random % (settings->every - settings->window + 1);
}

void schedule_start(struct schedule *schedule, uint64_t now)
{
    schedule->period_start = now;
    schedule_advance(schedule, now);
}

void schedule_advance(struct schedule *schedule, uint64_t now)
{
    const struct settings *settings = &schedule->settings;
    if (!settings->window) {
        schedule->opens_at = NEVER;
        return;
    }
    uint64_t periods = MAX(1, (now - schedule->period_start) / settings->every);
    schedule->period_start += periods * settings->every;
    place_window(schedule, now);
}

static void plan_period(struct recording *r, uint64_t now)
{
    struct schedule *schedule = &r->schedule;
    schedule->period_start = MAX(schedule->period_start, now);
    if (schedule->settings.budget)
        governor_steer(&schedule->governor, schedule->period_start - now, &schedule->settings);
    place_window(schedule, now);
    dials_store(&r->recorder->progress->dials, dials_of(&schedule->settings));
}

void schedule_review(struct recording *r, uint64_t now)
{
    struct schedule *schedule = &r->schedule;
    governor_learn(&schedule->governor, &schedule->meter.account, &schedule->settings);
    if (schedule->settings.budget)
        plan_period(r, now);
}

bool schedule_has_wish(const struct schedule *schedule)
{
    return schedule->mailbox->wish.version != schedule->mailbox->wish_granted;
}

void schedule_grant_wish(struct recording *r, uint64_t now)
{
    struct schedule *schedule = &r->schedule;
    uint64_t version = schedule->mailbox->wish.version;
    struct dials wish = dials_load(&schedule->mailbox->wish);
    meter_update(r);
    if (schedule->settings.sees_everything)
        toolbox_fail(advise(fail("a tool needs to see everything, so the run cannot be adjusted"),
                            "start it again, and leave out `perch adjust`"));
    if (wish.budget != schedule->settings.budget)
        governor_forgive(&schedule->governor, &schedule->meter.account);
    dials_apply(wish, &schedule->settings);
    schedule->period_start = now;
    plan_period(r, now);
    meter_report(r->recorder);
    schedule->mailbox->wish_granted = version;
}
