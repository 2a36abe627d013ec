/* The tools' standard output. The target's threads depend on the controller, so that must not wait
 * for a pipe or a terminal: a thread of its own writes to those, from a queue. */
#pragma once

#include <stdint.h>

/* Once the queue is full, a reader may take nothing for `patience` before the run fails. */
void tool_output_open(uint64_t patience);

/* For the tools' last words, when no target is held up any more. */
void tool_output_lift_bound(void);

/* These two end the run if the reader has gone, and fail it for other errors. */
void tool_output_flush(void);
void tool_output_close(void); /* waits until all is written */
