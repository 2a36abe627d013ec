/* The least controller that can run one thread in the cache, a single step at a time. */
#pragma once

#include "counts.h"
#include "ring.h"
#include "translate/recover.h"
#include "translate/translator.h"

struct setup {
    const struct reference *reference;
    uint64_t arena_distance;     /* from the subject's middle to an arena on either side */
    uint64_t interval[VERSIONS]; /* zeros for no bursts */
    enum version first_version;
    enum tool tool;
    bool has_stamps;
    enum marking {
        UNSCREENED,
        ALL_MARKED,
        FEW_MARKED, /* none that the subject writes to */
    } marking;
};

/* Where the thread is, and what that was found to mean. */
struct standing {
    struct state real;
    size_t moment;
    bool is_inside;
    bool flags_are_dead; /* a point has said so, and the instruction has not run yet */

    /* While it is inside. */
    struct point point;
    struct recovery recovery;
};

struct controller {
    struct setup setup;
    struct subject subject;
    struct maps maps;
    struct modules modules;
    struct slots *slots;
    struct cache *cache;
    struct translator *translator;
    struct slot_handle slot;
    struct ring ring;
    struct counts counts; /* under TOOL_EDGES */
    struct standing at;
    enum {
        CLOSED,
        OPEN,
        DISTURBED
    } monitor;
    bool has_waited; /* in the runtime's futex call */
};

/* Starts a subject, which stays native until it is entered. */
struct controller *controller_new(struct setup setup);
void controller_free(struct controller *c);

static inline const struct moment *controller_moment(const struct controller *c)
{
    return &c->setup.reference->moments.items[c->at.moment];
}

bool controller_is_in_runtime(const struct controller *c);

/* Each of the following verifies the state that it leaves the thread in. */

void controller_step(struct controller *c);

/* Does nothing if the instruction only runs natively. */
void controller_enter(struct controller *c);
void controller_take_out(struct controller *c);

/* Answers the thread's request, if it has one. */
void controller_serve(struct controller *c);

/* The bare parts of entering and of taking out. */
void controller_move_in(struct controller *c, addr_t destination);
void controller_commit(const struct controller *c);
