/* Adds up the counts of a trace of edges. */
#pragma once

#include "profile/ledger.h"

/* Fills in edges and landings, with one thread for each ledger. */
struct scan_totals sums_run(const struct trace *trace, struct ledger *ledgers, size_t count);
