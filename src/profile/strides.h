/* Counts branches without visiting each one.
 *
 * A token that starts from the same place always stands for the same branches, and ends at the
 * same place. So each such pair, a stride, is replayed once to learn where it leads, then only
 * counted as it recurs, and replayed once more to credit its edges and runs. */
#pragma once

#include "profile/ledger.h"

enum {
    STRIDES_MAX = 1 << 20
};

/* The run that a thread is in the middle of. All zero if no branch has been taken yet. */
struct open_run {
    struct location start;
    uint64_t after_return;
};

/* Credits the run to the ledger, as ended by the branch of `last`. */
void open_run_end(struct open_run run, const struct linked_block *last, uint64_t count,
                  struct ledger *ledger);

struct strides;

/* To bound memory, strides are credited and forgotten whenever a segment leaves more than `max`,
 * which is at most STRIDES_MAX. */
struct strides *strides_new(struct ledger *ledger, size_t max);

/* Credits what is left, and frees them. */
void strides_finish(struct strides *strides);

struct strides_outcome {
    bool replays; /* if not, nothing was counted */
    uint64_t branches;
    struct open_run run; /* at the segment's end */
};

/* Counts a segment in one of the parts, as if no branch had been taken before it. */
struct strides_outcome strides_count(struct strides *strides, const struct replay *start,
                                     struct tokens tokens, size_t part);
