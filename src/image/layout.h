/* What an ELF module looks like as loaded. It is read from the target's memory, since the file may
 * be gone or replaced. That memory is untrusted: nonsense gives a nonsensical layout of bounded
 * size, for which the orders promised below still hold. */
#pragma once

#include "base/vec.h"

struct image_memory {
    /* Reads all of `size` bytes, or returns false. */
    bool (*read)(void *context, addr_t address, void *out, size_t size);
    void *context;
};

struct image_layout {
    uint64_t bias;         /* run-time address minus ELF address */
    uint64_t first_load;   /* the ELF address of the first loadable segment */
    addr_t relocated_data; /* where PT_GNU_RELRO starts at run time, or 0 */
    addr_t code_regions;   /* the table of perch/annotate.h, or 0 */
    bool is_dynamic;
    uint8_t build_id[64];
    size_t build_id_size; /* 0 if there is none */

    /* Both are in run-time addresses, ascending and without overlap. */
    VEC(struct range) code; /* the executable segments */
    VEC(addr_t) functions;  /* starts by .eh_frame_hdr, each within `code`; may be empty */
};

/* `header` is where file offset 0 is mapped. If no 64-bit ELF module is there, returns false and
 * leaves the layout empty. */
bool image_layout_read(const struct image_memory *memory, addr_t header, struct image_layout *out);

void image_layout_free(struct image_layout *layout);

/* From the last function start at or before `pc` to the next one, or to the end of its segment.
 * {0, 0} if unknown. */
struct range image_function_at(const struct image_layout *layout, addr_t pc);
