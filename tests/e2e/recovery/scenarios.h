/* Ways to take a subject through the cache. Each starts with a new controller. */
#pragma once

#include "controller.h"

/* Rehearses taking the thread out at every cache address. */
void scenario_rehearse(struct controller *c);

/* The same, and fills the chunk at each copied instruction, so that the next check finds it so. */
void scenario_fill_chunks(struct controller *c);

/* Takes the thread out the first time that it comes to each cache address, and enters it anew. */
void scenario_evict(struct controller *c);

/* Plays dead, so that the thread leaves by itself: once for each reason and native address. */
void scenario_orphan(struct controller *c);

/* Has the runtime finish each of the subject's vector writes as if a stop had cut it short. */
void scenario_transfer(struct controller *c);
