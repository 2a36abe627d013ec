/* What a profile shows of procedure linkage tables: where each stub leads, and which code binds
 * stubs on their first use. Stubs have symbols that end in "@plt"; the binding code has none. */
#pragma once

#include "profile/names.h"
#include "profile/profile.h"

struct plt_entry {
    struct location key;         /* the start of a stub, or of binding code */
    struct location destination; /* its binary is NULL if none was seen */
    bool ambiguous;              /* it led to several places */
    bool binds;
};

struct plt {
    TALLY(struct plt_entry) entries;
};

struct plt plt_survey(const struct profile *profile);
void plt_drop(struct plt *plt);

/* Whether a jump to the location lands in a PLT. */
bool plt_holds(struct plt *plt, struct location location);

/* The function that a call to the location reaches: past a stub, if that had one destination. */
struct function plt_callee(struct plt *plt, struct location location);
