/* The chunks of a trace file, which may be foreign, damaged, cut off or still growing. */
#pragma once

#include "base/error.h"
#include "trace/format.h"

struct trace_file {
    int fd;
    char *path;
    uint64_t size; /* when it was opened; nothing beyond is read */
    uint32_t version;
};

/* Checks the file's header. The first chunk is at FORMAT_HEADER_SIZE.
 * Close the file whether or not this succeeds. */
MUST_USE struct error *trace_file_open(struct trace_file *file, const char *path);
void trace_file_close(struct trace_file *file);

enum chunk_state {
    CHUNK_SOUND,
    CHUNK_CUT_OFF,
    CHUNK_DAMAGED,
};

struct chunk {
    struct chunk_header header;
    uint64_t offset;
    uint64_t end; /* where the next one starts */
};

enum chunk_state trace_file_find_chunk(const struct trace_file *file, uint64_t offset,
                                       struct chunk *out);

enum {
    CHUNK_OVERREAD = 8 /* this many bytes past a loaded body can be read */
};

/* One thread's memory for loading. All zero is ready. */
struct chunk_loader {
    struct wire_out stored;
    struct wire_out body;
    struct ZSTD_DCtx_s *decompressor;
};

/* Returns false if the body is damaged. It lasts until the loader is used again. */
MUST_USE bool chunk_load(struct chunk_loader *loader, const struct trace_file *file,
                         const struct chunk *chunk, struct bytes *out);
void chunk_loader_drop(struct chunk_loader *loader);
