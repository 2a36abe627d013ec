/* The claim under test: wherever the thread stands, its native state is one of the reference's. */
#pragma once

#include "controller.h"

/* Works out c->at from c->at.real, which is at most one step on. Inside the cache the recovered
 * state and the ring must match the reference, and outside it the real state. */
void verify(struct controller *c);

/* The real state must be that of the current moment. */
void verify_native(struct controller *c);

/* The recovered state must be this one, which need not be in the reference. */
void verify_recovers_to(struct controller *c, const struct state *expected);
