#include "trace/references.h"

#include "trace/codec.h"

static bool read_record(struct wire_in *in, struct reference_visitor visitor)
{
    uint32_t thread = wire_get_u32(in);
    for (addr_t pc = 0, address = 0; in->rest.size && !in->bad;) {
        pc = wire_get_near(in, pc);
        address = wire_get_near(in, address);
        if (!in->bad && !visitor.visit(visitor.context, thread, pc, address))
            return false;
    }
    return true;
}

void references_read(const struct trace *trace, struct reference_visitor visitor)
{
    AUTO(chunk_loader_drop) struct chunk_loader loader = {0};
    struct chunk chunk;
    for (uint64_t offset = FORMAT_HEADER_SIZE;
         offset < trace->end && trace_file_find_chunk(&trace->file, offset, &chunk) == CHUNK_SOUND;
         offset = chunk.end) {
        struct wire_in in = {0};
        if (chunk.header.type != CHUNK_REFERENCES ||
            !chunk_load(&loader, &trace->file, &chunk, &in.rest))
            continue;
        while (in.rest.size && !in.bad) {
            uint64_t type = wire_get_number(&in);
            struct wire_in fields = {.rest = wire_get_bytes(&in)};
            if (type == RECORD_REFERENCES && !read_record(&fields, visitor))
                return;
        }
    }
}
