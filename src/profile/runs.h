/* Runs for a trace of edges, which has no order to read them from.
 *
 * Control lands somewhere, falls through conditionals, and leaves by a taken branch. The counts say
 * how often each of these happened, but not which landing left by which branch. Every pairing
 * covers each instruction equally often, so any will do. What cannot be paired, because a thread
 * came or went in the middle, is in no run. */
#pragma once

#include "profile/ledger.h"

/* Uses up the ledger's landings, and adds to its runs. The profile has its edges, sorted. */
void runs_derive(struct ledger *ledger, const struct profile *profile);
