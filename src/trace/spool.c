#include "trace/spool.h"

#include "base/thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>
#include <zstd.h>

enum {
    ROOMY_BACKLOG = 24 << 20,
    MAX_BACKLOG = 48 << 20,
    COMPRESSION_LEVEL = 1,
    COMPRESSION_WINDOW_BITS = 22,
};

struct job {
    struct job *next;
    enum chunk_type type;
    struct chunk_body body;
};

struct spool {
    /* Only the thread uses these while it runs. */
    int fd;
    char *path;
    ZSTD_CCtx *compressor;
    struct wire_out stored;
    struct error *error;

    pthread_t thread;
    _Atomic bool failed;
    _Atomic uint64_t file_size;

    /* The lock guards the rest, though the backlog may be read without it. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct job *first;
    struct job **last;
    _Atomic size_t backlog; /* bytes of the jobs that are queued or being written */
    struct wire_out spare;
    bool closing;
};

static struct error *cannot_write(const struct spool *spool)
{
    struct error *error = fail_errno("cannot write %s", spool->path);
    if (error->number == ENOSPC || error->number == EDQUOT || error->number == EFBIG)
        return advise(error, "make room, write elsewhere with -o, or record less");
    return advise(error, "write elsewhere with -o");
}

static struct error *write_all(struct spool *spool, const uint8_t *data, size_t size)
{
    while (size) {
        ssize_t written = write(spool->fd, data, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return cannot_write(spool);
        data += written;
        size -= (size_t)written;
        spool->file_size += (size_t)written;
    }
    return NULL;
}

/* The head and the tail get a frame each, which saves joining them. */
static struct error *write_chunk(struct spool *spool, enum chunk_type type, struct bytes head,
                                 struct bytes tail)
{
    size_t room = ZSTD_compressBound(head.size) + ZSTD_compressBound(tail.size);
    if (room > CHUNK_MAX_SIZE)
        return fail("cannot write %s: a record of %zu bytes is too large", spool->path,
                    head.size + tail.size);
    vec_reserve(&spool->stored, CHUNK_HEADER_SIZE + room);

    uint8_t *frames = spool->stored.items + CHUNK_HEADER_SIZE;
    const struct bytes parts[] = {head, tail};
    size_t size = 0;
    for (const struct bytes *part = parts; part < parts + COUNT_OF(parts) && part->size; part++) {
        size_t added =
            ZSTD_compress2(spool->compressor, frames + size, room - size, part->data, part->size);
        if (ZSTD_isError(added))
            return fail("cannot compress %s: %s", spool->path, ZSTD_getErrorName(added));
        size += added;
    }

    struct chunk_header header = {
        .type = type,
        .stored_size = (uint32_t)size,
        .size = (uint32_t)(head.size + tail.size),
        .checksum = chunk_checksum((struct bytes){frames, size}),
    };
    chunk_header_store(spool->stored.items, &header);
    return write_all(spool, spool->stored.items, CHUNK_HEADER_SIZE + size);
}

/* Returns NULL when there will be no more. */
static struct job *take_job(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    while (!spool->first && !spool->closing)
        pthread_cond_wait(&spool->changed, &spool->lock);
    struct job *job = spool->first;
    if (job)
        spool->first = job->next;
    if (!spool->first)
        spool->last = &spool->first;
    pthread_mutex_unlock(&spool->lock);
    return job;
}

static size_t weight_of(const struct chunk_body *body)
{
    return body->head.capacity + body->tail.capacity;
}

static void finish_job(struct spool *spool, struct job *job)
{
    pthread_mutex_lock(&spool->lock);
    spool->backlog -= weight_of(&job->body);
    if (!spool->spare.capacity) {
        spool->spare = job->body.tail;
        job->body.tail = (struct wire_out){0};
    }
    pthread_mutex_unlock(&spool->lock);
    pthread_cond_broadcast(&spool->changed);

    vec_free(&job->body.head);
    vec_free(&job->body.tail);
    free(job);
}

static void *write_jobs(void *argument)
{
    struct spool *spool = argument;
    thread_give_way();
    for (struct job *job; (job = take_job(spool));) {
        if (!spool->error)
            spool->error = write_chunk(spool, job->type, wire_written(&job->body.head),
                                       wire_written(&job->body.tail));
        spool->failed = spool->error != NULL;
        finish_job(spool, job);
    }
    return NULL;
}

static struct error *start_thread(struct spool *spool)
{
    int problem = thread_start_without_signals(&spool->thread, write_jobs, spool);
    if (problem) {
        errno = problem;
        return advise(fail_errno("cannot start a thread to write %s", spool->path),
                      "raise the limit on processes (ulimit -u)");
    }
    pthread_setname_np(spool->thread, "perch-writer");
    return NULL;
}

static void spool_drop(struct spool **pointer)
{
    struct spool *spool = *pointer;
    if (!spool)
        return;
    fd_drop(&spool->fd);
    free(spool->path);
    ZSTD_freeCCtx(spool->compressor);
    vec_free(&spool->stored);
    vec_free(&spool->spare);
    pthread_mutex_destroy(&spool->lock);
    pthread_cond_destroy(&spool->changed);
    free(spool);
}

struct error *spool_open(int fd, const char *path, struct bytes first_records, struct spool **out)
{
    AUTO(spool_drop) struct spool *spool = NEW(struct spool);
    spool->fd = fd;
    spool->path = text_copy(path);
    spool->last = &spool->first;
    pthread_mutex_init(&spool->lock, NULL);
    pthread_cond_init(&spool->changed, NULL);

    spool->compressor = ZSTD_createCCtx();
    if (!spool->compressor)
        abort();
    ZSTD_CCtx_setParameter(spool->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(spool->compressor, ZSTD_c_windowLog, COMPRESSION_WINDOW_BITS);

    uint8_t header[FORMAT_HEADER_SIZE] = FORMAT_MAGIC;
    wire_store32(header + FORMAT_MAGIC_SIZE, FORMAT_VERSION);
    TRY(write_all(spool, header, sizeof header));
    TRY(write_chunk(spool, CHUNK_RECORDS, first_records, (struct bytes){0}));
    TRY(start_thread(spool));
    *out = TAKE(spool);
    return NULL;
}

struct error *spool_close(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    spool->closing = true;
    pthread_cond_broadcast(&spool->changed);
    pthread_mutex_unlock(&spool->lock);
    pthread_join(spool->thread, NULL);

    struct error *error = spool->error;
    if (close(spool->fd) < 0 && !error)
        error = cannot_write(spool);
    spool->fd = -1;
    spool_drop(&spool);
    return error;
}

void spool_add(struct spool *spool, enum chunk_type type, struct chunk_body *body)
{
    if (!body->head.count)
        return;
    struct job *job = NEW(struct job);
    *job = (struct job){.type = type, .body = *body};
    *body = (struct chunk_body){0};

    pthread_mutex_lock(&spool->lock);
    *spool->last = job;
    spool->last = &job->next;
    spool->backlog += weight_of(&job->body);
    pthread_mutex_unlock(&spool->lock);
    pthread_cond_broadcast(&spool->changed);
}

void spool_recycle(struct spool *spool, struct wire_out *spare)
{
    if (spare->capacity)
        return;
    pthread_mutex_lock(&spool->lock);
    *spare = spool->spare;
    spool->spare = (struct wire_out){0};
    pthread_mutex_unlock(&spool->lock);
}

bool spool_has_room(struct spool *spool)
{
    return spool->backlog < ROOMY_BACKLOG;
}

void spool_wait(struct spool *spool)
{
    if (spool->backlog < MAX_BACKLOG)
        return;
    pthread_mutex_lock(&spool->lock);
    while (spool->backlog >= MAX_BACKLOG)
        pthread_cond_wait(&spool->changed, &spool->lock);
    pthread_mutex_unlock(&spool->lock);
}

bool spool_failed(struct spool *spool)
{
    return spool->failed;
}

uint64_t spool_file_size(struct spool *spool)
{
    return spool->file_size;
}
