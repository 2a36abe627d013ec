/* The families of system calls: which part of the kernel each keeps a thread in. */
#pragma once

#include "judge/journal.h"
#include "target/process.h"

/* For calls such as read, until the descriptor is known. */
#define COMPONENT_BY_DESCRIPTOR COMPONENTS

/* By the name of a call, or of libc's function for it. */
enum component component_of_call(const char *name);
enum component component_of_number(uint64_t number);

enum component component_of_descriptor(const struct process *process, uint64_t descriptor);
