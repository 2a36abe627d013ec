#include "trace/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define NAME_A_TRACE "name a file written by `perch record`"

static bool read_at(const struct trace_file *file, uint64_t offset, uint8_t *to, size_t size)
{
    while (size) {
        ssize_t got = pread(file->fd, to, size, (off_t)offset);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return false;
        to += got;
        offset += (size_t)got;
        size -= (size_t)got;
    }
    return true;
}

static struct error *open_regular(struct trace_file *file)
{
    const char *path = file->path;
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) < 0) {
        struct error *error = fail_errno("cannot open %s", path);
        if (error->number == EACCES)
            return advise(error, "a trace is private to the user who recorded it: "
                                 "run as that user, or change its owner");
        return advise(error, "check the name, or make a trace with `perch record`");
    }
    if (S_ISDIR(status.st_mode))
        return advise(fail("%s is a directory", path), NAME_A_TRACE);
    if (!S_ISREG(status.st_mode))
        return advise(fail("%s is not a regular file", path),
                      "a trace is read more than once: save it to a file first");
    file->size = (uint64_t)status.st_size;
    return NULL;
}

static struct error *check_header(struct trace_file *file)
{
    const char *path = file->path;
    uint8_t header[FORMAT_HEADER_SIZE];
    size_t size = MIN(file->size, sizeof header);
    if (!size)
        return advise(fail("%s is empty", path), "record again, or " NAME_A_TRACE);
    if (!read_at(file, 0, header, size))
        return advise(fail_errno("cannot read %s", path), "check the disk, or use another copy");
    if (memcmp(header, FORMAT_MAGIC, MIN(size, FORMAT_MAGIC_SIZE)) != 0)
        return advise(fail("%s is not a perch trace", path), NAME_A_TRACE);
    if (size < sizeof header)
        return advise(fail("%s is cut off before its first record", path),
                      "copy it again, or record again");

    file->version = wire_load32(header + FORMAT_MAGIC_SIZE);
    if (file->version == 0)
        return advise(fail("%s has a damaged header", path), "use another copy, or record again");
    if (file->version > FORMAT_VERSION)
        return advise(fail("%s has format version %u, and this perch reads up to version %d", path,
                           file->version, FORMAT_VERSION),
                      "read it with a newer perch");
    return NULL;
}

struct error *trace_file_open(struct trace_file *file, const char *path)
{
    *file = (struct trace_file){.path = text_copy(path)};
    TRY(open_regular(file));
    return check_header(file);
}

void trace_file_close(struct trace_file *file)
{
    fd_drop(&file->fd);
    free(file->path);
}

enum chunk_state trace_file_find_chunk(const struct trace_file *file, uint64_t offset,
                                       struct chunk *out)
{
    uint8_t header[CHUNK_HEADER_SIZE];
    if (offset + sizeof header > file->size)
        return CHUNK_CUT_OFF;
    if (!read_at(file, offset, header, sizeof header) || !chunk_header_load(header, &out->header))
        return CHUNK_DAMAGED;
    out->offset = offset;
    out->end = offset + sizeof header + out->header.stored_size;
    return out->end <= file->size ? CHUNK_SOUND : CHUNK_CUT_OFF;
}

bool chunk_load(struct chunk_loader *loader, const struct trace_file *file,
                const struct chunk *chunk, struct bytes *out)
{
    const struct chunk_header *header = &chunk->header;
    vec_reserve(&loader->stored, header->stored_size);
    struct bytes stored = {loader->stored.items, header->stored_size};
    if (!read_at(file, chunk->offset + CHUNK_HEADER_SIZE, loader->stored.items, stored.size) ||
        chunk_checksum(stored) != header->checksum)
        return false;

    if (!loader->decompressor)
        loader->decompressor = ZSTD_createDCtx();
    if (!loader->decompressor)
        abort();
    vec_reserve(&loader->body, header->size + CHUNK_OVERREAD);
    uint8_t *body = loader->body.items;
    if (ZSTD_decompressDCtx(loader->decompressor, body, header->size, stored.data, stored.size) !=
        header->size)
        return false;
    memset(body + header->size, 0, CHUNK_OVERREAD);
    *out = (struct bytes){body, header->size};
    return true;
}

void chunk_loader_drop(struct chunk_loader *loader)
{
    vec_free(&loader->stored);
    vec_free(&loader->body);
    ZSTD_freeDCtx(loader->decompressor);
}
