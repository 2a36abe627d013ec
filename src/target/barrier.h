/* Holds up whoever writes to chosen pages of the target, until the controller lets them go on.
 *
 * It is a userfaultfd, which only the controller has open. So no signal is raised, system calls
 * that write there wait like any store, and all barriers fall if perch dies. */
#pragma once

#include "target/inject.h"

struct barrier;

/* NULL if the kernel, or the target's rights, do not allow for one. Only the tracing thread may
 * call this, and a write wakes it. */
struct barrier *barrier_open(struct injection *injection);
void barrier_close(struct barrier *barrier); /* accepts NULL */

/* The pages are present. False if their mapping can have none. */
bool barrier_raise(struct barrier *barrier, struct range mapping, struct range pages);
void barrier_lower(struct barrier *barrier, struct range pages);

/* A page at which some thread has come to wait, or 0. */
addr_t barrier_next_write(struct barrier *barrier);

/* Whether a descriptor of the process is one that a perch died while making. */
bool barrier_is_leftover(const struct process *process, int fd);
