#include "tool/listing.h"

enum {
    LARGEST_FUNCTION = 4 << 20
};

void listing_free(struct listing *listing)
{
    free(listing->bytes);
    vec_free(&listing->insns);
}

struct listing listing_of(const struct perch_process *process, struct range range)
{
    const struct code_source *code = &process->code;
    size_t size = MIN(range_size(range), (size_t)LARGEST_FUNCTION);
    struct listing listing = {range, mem_zeroed(size + 1, 1), {0}, size == range_size(range)};
    if (!code->read(code->context, range.start, listing.bytes, size))
        size = listing.is_certain = false;
    for (size_t at = 0; at < size;) {
        struct insn insn;
        arch->isa->decode((struct bytes){listing.bytes + at, size - at}, range.start + at, &insn);
        listing.is_certain &= insn.size || arch->isa->alignment > 1;
        if (insn.size)
            vec_push(&listing.insns, insn);
        at += insn.size ? insn.size : arch->isa->alignment;
    }
    return listing;
}
