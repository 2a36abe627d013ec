/* The controller's side of runtime/screen_abi.h. Pages are the target's, and may take several
 * sheets. */
#pragma once

#include "cache/cache.h"

/* Only while no thread is in a region. */
void marks_set(struct cache *cache, struct range page);
bool marks_cover(const struct cache *cache, struct range page);

/* Its bits are all clear. False if there is no room, or if it has sheets: two sparse modules may
 * have one page. */
bool sheets_take(struct cache *cache, struct range page);
void sheets_release(struct cache *cache, struct range page);

/* A bit for each byte of the page. */
void sheets_write(struct cache *cache, struct range page, const uint8_t *bits);

/* Whether a thread may be about to write there, and has not seen the bits written so far. */
bool slots_have_claim(const struct slots *slots, struct range range);
