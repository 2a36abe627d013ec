/* How close a sampled profile is to the one that a full trace of the same time would give.
 *
 * The overlap of two profiles is the sum over edges of the smaller of their two shares, which is 1
 * less half the sum of the errors. How much an edge's share varies between the parts of the sample
 * gives its standard error, by the jackknife, and so the error to expect.
 * A bias that all parts share is not seen. */
#pragma once

#include "profile/ledger.h"

/* Whether parts are dealt a window at a time, or else a burst at a time. */
bool convergence_compares_windows(const struct catalog *catalog);

/* From 0 to 1, and 1 if nothing was sampled. NAN if too few parts have branches. */
double convergence_estimate(const struct trace *trace, const struct scan_totals *totals,
                            const struct ledger *ledger);
