/* Taking a thread out for real and then putting everything back, so that it still reaches the
 * rest of the sequence that it was in. */
#pragma once

#include "controller.h"

/* A half-made call is also left after each of the commit's writes, as by a dying controller. */
void rehearse_taking_out(struct controller *c);
