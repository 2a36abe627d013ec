/* The one place where the tracing thread sleeps. It wakes when a tracee stops, when a thread in
 * the cache rings the bell, and when perch is told to end. All three bump one futex word.
 * The tracing thread must be the only one in its process that takes signals. */
#pragma once

#include "base/error.h"
#include "runtime/abi.h"

/* These install handlers, and unblock their signals in the calling thread. */
void wakeup_on_tracee_news(void);
void wakeup_on_end_requests(void);

/* Lets another thread wake this one. */
void wakeup_on_nudges(void);
void wakeup_nudge(pid_t tracer);

/* Listens to a board's bell too, until dismissed. */
struct listener;
MUST_USE struct error *wakeup_listen(struct runtime_board *shared, struct listener **out);
void wakeup_dismiss(struct listener *listener);

/* Take a ticket, look for work, then wait: whatever happened since the ticket ends the wait.
 * That returns when it was woken, which on a busy machine is some time before it got a CPU. */
uint32_t wakeup_ticket(void);
uint64_t wakeup_wait(uint32_t ticket, uint64_t deadline);

/* Whether a tracee may have stopped since this was last asked. */
bool wakeup_take_tracee_news(void);
void wakeup_repeat_tracee_news(void);

/* A tracee that has probably stopped, or 0. Stops that come close together give only one hint. */
pid_t wakeup_take_hint(void);

/* How often SIGINT, SIGTERM or SIGHUP has come. */
unsigned wakeup_end_requests(void);
