/* What all of perch's headers share.
 *
 * The interface only grows. Handles are opaque. A structure that starts with its size gains members
 * at its end, where zero means the default; one from a later release is refused unless those are
 * zero. Enumerations keep their numbers. */
#ifndef PERCH_BASE_H
#define PERCH_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define PERCH_API extern "C" __attribute__((visibility("default")))
#else
#define PERCH_API extern __attribute__((visibility("default")))
#endif

/* An address in a target. It is no pointer in the controller. */
typedef uint64_t perch_addr;

#endif
