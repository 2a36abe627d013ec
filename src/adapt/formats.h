/* The kernel's tracepoints, as libtracefs describes them. */
#pragma once

#include "base/error.h"

struct tracefs;
struct tep_event;

/* If tracefs is not mounted, it gets a mount that nobody else can see. */
MUST_USE struct error *tracefs_open(struct tracefs **out);
void tracefs_drop(struct tracefs **tracefs);

/* By "system:name". NULL if this kernel has none. It lasts as long as the tracefs. */
struct tep_event *tracefs_tracepoint(struct tracefs *tracefs, const char *name);
uint64_t tracefs_id(const struct tep_event *tracepoint);

/* All fields of a hit, as NAME=VALUE. The caller frees it. */
char *tracefs_describe(const struct tracefs *tracefs, struct tep_event *tracepoint,
                       struct bytes hit);
