/* Proof that the runs together stood on all that the engine emitted.
 *
 * Each point of the shared routines counts by itself, in whichever arena: the runtime only uses
 * the first one's. With no bursts some routines are unreachable, so there they count by shape, as
 * the points of regions always do. A shape leaves out where a point is and which of the ordinary
 * registers it borrows. The one exception is a point that covers only padding. */
#pragma once

#include "control/tally.h"

void coverage_end_run(const struct cache *cache);

void coverage_note_standing(const struct cache *cache, addr_t address);
void coverage_note_step(const struct cache *cache, addr_t from, addr_t to);
void coverage_note_operations(const ir_list *list);
void coverage_note_tally(const struct tally *tally);

/* What was first in a lookup chain now comes after another. */
void coverage_note_displaced(addr_t head);

/* The point's shape in words, which last until the next call. */
const char *coverage_describe(const struct point *point);

/* Prints the counts and all that was missed. Returns whether nothing was. */
bool coverage_report(void);
