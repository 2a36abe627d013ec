/* Restartable sequences. The kernel knows them by their native addresses, so they run natively. */
#pragma once

#include "target/maps.h"

struct rseq_section {
    struct range code;
    addr_t abort;
};

typedef VEC(struct rseq_section) rseq_sections;

/* Finds the descriptors in the data of the file that `code` maps. A descriptor is known by its
 * shape, and by a signature in front of its abort handler: the usual one, or the one given. */
void rseq_find_sections(const struct process *process, const struct maps *maps,
                        const struct mapping *code, uint32_t signature, rseq_sections *out);

const struct rseq_section *rseq_section_at(const rseq_sections *sections, addr_t pc);
