#pragma once

#include <sys/types.h>

/* Runs a program in a process group of its own, with no input and no signal blocked. The last word
 * is followed by NULL. Returns 0 if it cannot. */
pid_t launch_aside(const char *path, const char *const *words, int output, int errors);
