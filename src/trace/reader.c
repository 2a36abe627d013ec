#include "trace/reader.h"

static enum chunk_state read_records(struct trace *trace)
{
    struct trace_file *file = &trace->file;
    trace->catalog.version = trace->file.version;
    AUTO(chunk_loader_drop) struct chunk_loader loader = {0};
    struct chunk chunk;
    for (trace->end = FORMAT_HEADER_SIZE; !trace->catalog.has_ending; trace->end = chunk.end) {
        enum chunk_state state = trace_file_find_chunk(file, trace->end, &chunk);
        if (state != CHUNK_SOUND)
            return state;
        struct bytes body;
        trace->has_journal |= chunk.header.type == CHUNK_JOURNAL;
        trace->has_references |= chunk.header.type == CHUNK_REFERENCES;
        if (chunk.header.type != CHUNK_RECORDS)
            trace->bulk += chunk.header.size;
        else if (!chunk_load(&loader, file, &chunk, &body) || !catalog_add(&trace->catalog, body))
            return CHUNK_DAMAGED;
    }
    return trace->end == file->size ? CHUNK_SOUND : CHUNK_DAMAGED;
}

struct error *trace_open(const char *path, enum detail detail, struct trace **out)
{
    AUTO(trace_drop) struct trace *trace = NEW(struct trace);
    TRY(trace_file_open(&trace->file, path));
    trace->catalog.detail = detail;
    trace->state = read_records(trace);
    if (!trace->catalog.has_recording && trace->state == CHUNK_CUT_OFF)
        return advise(fail("%s is cut off before its first record", path),
                      "copy it again, or record again");
    if (!trace->catalog.has_recording)
        return advise(fail("%s is damaged at its first record", path),
                      "use another copy, or record again");
    catalog_finish(&trace->catalog);
    *out = TAKE(trace);
    return NULL;
}

void trace_drop(struct trace **trace)
{
    if (!*trace)
        return;
    trace_file_close(&(*trace)->file);
    catalog_free(&(*trace)->catalog);
    free(TAKE(*trace));
}
