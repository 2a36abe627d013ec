/* Gathers segments into a chunk of paths. At most one segment is under way at a time. */
#pragma once

#include "trace/format.h"
#include "trace/records.h"

struct packer;

struct packer *packer_new(void);
void packer_free(struct packer *packer);

/* As trace_write_steps, trace_write_segment and trace_discard_steps. */
size_t packer_add_steps(struct packer *packer, struct bytes steps);
void packer_end_segment(struct packer *packer, const struct trace_segment *segment);
void packer_discard_steps(struct packer *packer);

/* The steps of all segments that have been ended. */
uint64_t packer_total_steps(const struct packer *packer);

bool packer_is_mid_segment(const struct packer *packer);

/* Whether the chunk must be taken before another segment begins. */
bool packer_is_full(const struct packer *packer);

/* Between segments: gives away the chunk's body, empty if it has no segment, and starts anew.
 * If it gives a tail away, it takes over the spare one, which may be empty. */
struct chunk_body packer_take(struct packer *packer, struct wire_out *spare);
