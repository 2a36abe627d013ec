#include "tool/output.h"

#include "base/clock.h"
#include "tool/internal.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define QUEUE_SIZE MIB(32)

struct chunk {
    struct chunk *next;
    size_t size;
    char bytes[];
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct chunk *first, *last;
    size_t size;
    int write_errno;

    uint64_t patience;
    bool is_unbounded; /* the run is ending, so little more will come */
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* Returns errno, or 0. Whoever shares the descriptor may have made it non-blocking. */
static int write_chunk(const struct chunk *chunk)
{
    for (size_t done = 0; done < chunk->size;) {
        ssize_t size = write(STDOUT_FILENO, chunk->bytes + done, chunk->size - done);
        if (size >= 0)
            done += (size_t)size;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static _Noreturn void *keep_writing(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&queue.lock);
    for (int cause = 0;;) {
        while (!queue.first)
            pthread_cond_wait(&queue.changed, &queue.lock);
        struct chunk *chunk = queue.first;
        pthread_mutex_unlock(&queue.lock);
        cause = cause ? cause : write_chunk(chunk);
        pthread_mutex_lock(&queue.lock);
        queue.write_errno = cause;
        queue.first = chunk->next;
        queue.size -= chunk->size;
        free(chunk);
        pthread_cond_broadcast(&queue.changed);
    }
}

static void await_room(void)
{
    struct timespec deadline = clock_timespec(clock_now() + queue.patience);
    while (queue.size >= QUEUE_SIZE && !queue.is_unbounded) {
        if (!pthread_cond_clockwait(&queue.changed, &queue.lock, CLOCK_MONOTONIC, &deadline))
            continue;
        queue.is_unbounded = true;
        toolbox_fail(advise(fail("the reader of the tools' output has stalled, so perch has left "
                                 "early; all that came before is there"),
                            "write to a file with -o, or print less"));
    }
}

static ssize_t enqueue(void *cookie, const char *bytes, size_t size)
{
    (void)cookie;
    struct chunk *chunk = mem_zeroed(1, sizeof *chunk + size);
    chunk->size = size;
    memcpy(chunk->bytes, bytes, size);
    pthread_mutex_lock(&queue.lock);
    await_room();
    *(queue.first ? &queue.last->next : &queue.first) = chunk;
    queue.last = chunk;
    queue.size += size;
    pthread_cond_broadcast(&queue.changed);
    pthread_mutex_unlock(&queue.lock);
    return (ssize_t)size;
}

void tool_output_open(uint64_t patience)
{
    struct stat status;
    pthread_t writer;
    queue.patience = patience;
    if (fstat(STDOUT_FILENO, &status) || S_ISREG(status.st_mode))
        return;
    FILE *queued = fopencookie(NULL, "w", (cookie_io_functions_t){.write = enqueue});
    if (queued && !(errno = pthread_create(&writer, NULL, keep_writing, NULL)))
        stdout = queued;
    else
        toolbox_fail(advise(fail_errno("cannot start a thread"), "check `ulimit -u`"));
}

/* A write to a file may also have failed inside a tool's printf, and then its cause is lost. */
static void flush(FILE *file, bool waits)
{
    int cause = fflush(file) ? errno : ferror(stdout) ? EIO : 0;
    pthread_mutex_lock(&queue.lock);
    while (waits && queue.first)
        pthread_cond_wait(&queue.changed, &queue.lock);
    errno = cause ? cause : queue.write_errno;
    pthread_mutex_unlock(&queue.lock);
    if (errno == EPIPE)
        perch_stop();
    else if (errno)
        toolbox_fail(advise(fail_errno("cannot write the tools' output"), "make room for it"));
}

void tool_output_flush(void)
{
    flush(stdout, false);
}

void tool_output_lift_bound(void)
{
    queue.is_unbounded = true;
}

void tool_output_close(void)
{
    flush(NULL, true);
}
