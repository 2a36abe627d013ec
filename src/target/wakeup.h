/* The one place where the tracing thread sleeps. It wakes when a tracee stops, when a thread in
 * the cache rings the bell, and when perch is told to end. All three bump one futex word.
 * The tracing thread must be the only one in its process that takes signals. */
#pragma once

#include "runtime/abi.h"

/* These install handlers, and unblock their signals in the calling thread. */
void wakeup_on_tracee_news(void);
void wakeup_on_end_requests(void);

/* Listens to this board's bell from now on, or to none. */
void wakeup_listen_to(struct runtime_board *shared);

/* Take a ticket, look for work, then wait: whatever happened since the ticket ends the wait. */
uint32_t wakeup_ticket(void);
void wakeup_wait(uint32_t ticket, uint64_t deadline);

/* Whether a tracee may have stopped since this was last asked. */
bool wakeup_take_tracee_news(void);
void wakeup_repeat_tracee_news(void);

/* How often SIGINT, SIGTERM or SIGHUP has come. */
unsigned wakeup_end_requests(void);
