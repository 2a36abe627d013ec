/* Every kind of timed wait, each in a worker of its own. */
#pragma once

/* Each wait must end by timing out: never early, and not absurdly late. One that starts over at
 * every window never ends, which the runner sees as a hang. */
void waits_start(unsigned milliseconds);

/* The same, with timeouts that outlast the run. */
void waits_start_endless(void);

void waits_signal_all(int signal);
