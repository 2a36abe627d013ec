/* The injection stubs that killed controllers have left. */
#pragma once

#include "target/maps.h"

/* Sees to it that none of them makes another system call, and erases those that no thread needs. */
void stubs_retire(const struct process *process, const struct maps *maps);
