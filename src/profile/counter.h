/* Counts the paths of a trace with several threads.
 *
 * Each segment is counted as if nothing came before it, by whichever thread has its chunk. That
 * misses only the run that crosses into it, which is added when the chunk's turn has come. */
#pragma once

#include "profile/ledger.h"

/* There is a ledger for each thread. */
struct scan_totals counter_run(struct trace *trace, struct ledger *ledgers,
                               struct profile_effort effort);
