/* An estimate of the time that windows take from the target: the CPU time that it wanted while it
 * was disturbed, less the work that it got done. Both are in nanoseconds of native CPU time.
 *
 * - It wanted what it used, or what it uses between windows if that is more. The difference is time
 *   lost in stops and waits.
 * - Its work is at most what it does between windows, so CPU time beyond that is all overhead.
 * - A target that is busy all the time hides its slowdown from those two. Its rate of reads and
 *   writes shows it, if it makes many; otherwise a pessimistic share is presumed.
 *
 * One window says little, so all of this is worked out from sums. All zero is a fresh estimate. */
#pragma once

#include "control/settings.h"

/* What the targets did in some time. */
struct usage {
    uint64_t time;
    uint64_t cpu;
    uint64_t calls; /* reads and writes */
};

struct toll {
    struct usage native;
    struct usage disturbed;
    double recent_time; /* native, with the past fading */
    double recent_cpu;
    uint64_t disturbed_for; /* since it was last native */
    double usual_cpu;       /* what the disturbed time would have used natively */
    double presumed_work;
    uint64_t total; /* the estimate, which only grows */
};

void toll_add_native(struct toll *toll, struct usage usage);
void toll_add_disturbed(struct toll *toll, struct usage usage, const struct settings *settings);
